"""Why a model predicts what it does: SHAP values and dependence curves."""
