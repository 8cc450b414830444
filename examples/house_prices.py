"""An ordinary XGBoost script that predicts house prices. Only the import of xgb names hedgerow."""

import argparse

import pandas as pd
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split

import hedgerow.xgboost as xgb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("listings", help="a CSV file with one row for each house")
parser.add_argument("--target", default="price", help="the column to predict (default: price)")
arguments = parser.parse_args()

listings = pd.read_csv(arguments.listings).dropna().select_dtypes("number")
if arguments.target not in listings:
    parser.error(f"{arguments.listings} has no numeric column {arguments.target!r}; name one with --target")
X, y = listings.drop(columns=arguments.target), listings[arguments.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = xgb.XGBRegressor(n_estimators=1000, reg_lambda=1, gamma=0, max_depth=4)
model.fit(X_train, y_train, verbose=False)

print(pd.DataFrame(model.feature_importances_.reshape(1, -1), columns=X.columns))
print("mean squared error:", mean_squared_error(y_test, model.predict(X_test)))
print("score:", model.score(X_test, y_test))
