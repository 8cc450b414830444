"""The pages in Chromium: what they show is checked against the estimators' own predictions."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn import metrics
from sklearn.datasets import make_moons

import hedgerow
from hedgerow.pages.tour import tour

HOSTILE = "</script><b>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DOTS = """svg => [...svg.querySelectorAll('[aria-label=dot] circle')].map(dot =>
    [svg.scale('x').invert(+dot.getAttribute('cx')), svg.scale('y').invert(+dot.getAttribute('cy')),
     +dot.getAttribute('r')])"""
LINE = """svg => [...svg.querySelectorAll('[aria-label=line] path')].map(path => d3.range(1, 40).map(at => {
    const {x, y} = path.getPointAtLength(path.getTotalLength() * at / 40);
    return [svg.scale('x').invert(x), svg.scale('y').invert(y)]; }))"""
PIXEL = """async (svg, [x, y]) => {
    const image = new Image(), [across, up] = [svg.scale('x').domain, svg.scale('y').domain];
    image.src = svg.querySelector('image').getAttribute('href');
    await image.decode();
    const canvas = new OffscreenCanvas(image.width, image.height).getContext('2d');
    canvas.drawImage(image, 0, 0);
    const at = [d3.scaleLinear(across, [0, image.width])(x), d3.scaleLinear(up, [0, image.height])(y)];
    return [...canvas.getImageData(...at, 1, 1).data]; }"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens pages. The test fails if any of them logs anything or asks for anything beyond its own file."""
    tab, complaints = browser.new_page(viewport={"width": 1280, "height": 900}), []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error.stack))
    tab.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or complaints.append(request.url))

    def show(page):
        if isinstance(page, str):
            (tmp_path / "page.html").write_text(page, encoding="utf-8")
        else:
            page.save(tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        tab.frames[-1].wait_for_selector("body[data-ready]", timeout=15_000)
        return tab

    yield show
    tab.close()
    assert not complaints


def houses(rows=150):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.uniform(50, 250, rows), "age": random.uniform(0, 80, rows)})
    X["town"] = random.choice(["Ely", "Hay", "Rye"], rows)
    return X, pd.Series(2 * X["size"] - X.age + 60 * (X.town == "Rye") + random.normal(0, 30, rows), name="price")


def moons():
    X, y = make_moons(120, noise=0.2, random_state=0)
    return pd.DataFrame(X, columns=["across", "up"]), y


def chart(tab, name):
    return tab.locator(f'[data-chart="{name}"] > svg')


def dots(tab, name):
    """The x, y and radius of each point, read back from where it is drawn."""
    return np.array(chart(tab, name).evaluate(DOTS)).T


def numbers(text):
    return [float(found.replace(",", "")) for found in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text.replace("\u2212", "-"))]


def go_to(tab, number):
    tab.get_by_role("slider").fill(str(number))


@pytest.mark.parametrize(
    "model",
    [
        hedgerow.GradientBoostingRegressor(n_estimators=12, max_depth=3),
        hedgerow.RandomForestRegressor(n_estimators=12),
        hedgerow.AdaBoostRegressor(n_estimators=12),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_slider_shows_the_staged_predictions(show, model):
    X, y = houses()
    staged = list(model.fit(X, y).staged_predict(X))
    tab = show(hedgerow.step_through(model, X, y))
    for number in (2, 7, 12):
        go_to(tab, number)
        actual, predicted, _ = dots(tab, "fit")
        np.testing.assert_allclose(predicted[actual.argsort()], staged[number - 1][y.argsort()], atol=0.01)
        np.testing.assert_allclose(dots(tab, "residuals")[:2], [X["size"], y - staged[number - 1]], atol=0.02)
        errors = [metrics.root_mean_squared_error(y, each) for each in staged[number - 2 : number]]
        told = numbers(tab.locator(".sentence").inner_text().partition("squared error")[2])
        assert [told[0], told[-1]] == pytest.approx(errors, rel=1e-3)
        root = model.model_.trees[number - 1].nodes[0]
        assert tab.locator(".node text").first.text_content() == X.columns[root["column"]]
        assert numbers(tab.locator(".node text").nth(1).text_content()) == [pytest.approx(root["threshold"], rel=1e-5)]


def test_the_curve_is_the_model_and_the_residual_axis_is_fixed(show):
    X, y = houses()
    model = hedgerow.GradientBoostingRegressor(n_estimators=9, max_depth=2).fit(X[["size"]], y)
    tab, domains = show(hedgerow.step_through(model, X[["size"]], y)), []
    for number in (1, 9):
        go_to(tab, number)
        x, drawn = np.array(chart(tab, "curve").evaluate(LINE)[-1]).T
        near = [list(model.staged_predict(pd.DataFrame({"size": x + step})))[number - 1] for step in (-1, 0, 1)]
        assert (np.min(near, axis=0) - 0.2 <= drawn).all() and (drawn <= np.max(near, axis=0) + 0.2).all()
        domains.append(chart(tab, "residuals").evaluate("svg => svg.scale('y').domain"))
    assert domains[0] == domains[1]


def test_with_several_columns_the_curve_is_the_mean_prediction_of_the_rows_there(show):
    X, y = houses()
    X["rooms"] = (X["size"] // 50).astype(int)
    model = hedgerow.RandomForestRegressor(n_estimators=4).fit(X, y)
    tab = show(hedgerow.step_through(model, X, y))
    go_to(tab, 4)
    tab.get_by_label("Column").select_option(label="rooms")
    x, drawn = np.array(chart(tab, "curve").evaluate(LINE)[-1]).T
    means, near = pd.Series(model.predict(X)).groupby(X.rooms).mean(), np.abs(x - x.round()) < 0.3
    assert set(x[near].round()) == {1, 2, 3, 4}
    np.testing.assert_allclose(drawn[near], means[x[near].round()], atol=0.5)


def test_keys_play_and_clicks(show):
    X, y = houses()
    model = hedgerow.GradientBoostingRegressor(n_estimators=100, max_depth=6, learning_rate=0.3)
    tab = show(hedgerow.step_through(model.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:]), X, y))
    assert f"best: round {model.validation_loss_.argmin() + 1}" in chart(tab, "learning").text_content()
    for key, number in [("ArrowRight", "2"), ("ArrowLeft", "1"), ("ArrowLeft", "0"), ("ArrowLeft", "0")]:
        tab.keyboard.press(key)
        assert tab.locator("output").inner_text() == number
    assert numbers(tab.locator(".sentence").inner_text())[0] == pytest.approx(y[:100].mean(), rel=1e-3)
    tab.get_by_role("button", name="Play").click()
    expect(tab.locator("output")).not_to_have_text(re.compile("^[01]$"))
    tab.get_by_role("button", name="Pause").click()
    expect(tab.get_by_role("button", name="Play")).to_be_visible()
    go_to(tab, 1)
    before = tab.locator(".node").count()
    tab.locator('.node[aria-expanded="false"]').first.click()
    assert tab.locator(".node").count() == before + 2
    tab.get_by_label("Column").select_option(label="town")
    assert all(town in chart(tab, "curve").text_content() for town in ["Ely", "Hay", "Rye"])


def test_adaboost_shows_weights_says_and_the_vote(show):
    X, y = moons()
    model = hedgerow.AdaBoostClassifier(n_estimators=8).fit(X, y)
    tab = show(hedgerow.step_through(model, X, y))
    go_to(tab, 4)
    error, say, _, wrong = numbers(tab.locator(".sentence").inner_text().partition("weighted error")[2])
    assert (error, say) == pytest.approx((model.estimator_errors_[3], model.estimator_weights_[3]), rel=1e-3)
    assert wrong == pytest.approx(100 * np.mean(list(model.staged_predict(X))[3] != y), abs=0.051)
    np.testing.assert_allclose(dots(tab, "residuals")[1], list(model.staged_decision_function(X))[3], atol=1e-4)
    areas, weights = np.sort(dots(tab, "surface")[2] ** 2), np.sort(list(model.staged_sample_weights(X, y))[3])
    np.testing.assert_allclose(areas[-20:] / areas[-1], weights[-20:] / weights[-1], rtol=1e-3)


def test_the_decision_surface_has_the_colour_of_the_predicted_class(show):
    X, y = moons()
    model = hedgerow.RandomForestClassifier(n_estimators=20).fit(X, y)
    tab = show(hedgerow.step_through(model, X, y))
    go_to(tab, 20)
    points = pd.DataFrame([(0.0, 1.0), (1.0, -0.5), (-0.8, 0.4), (1.9, 0.2)], columns=X.columns)
    for across, up in [("across", "up"), ("up", "across")]:
        tab.get_by_label("Column across").select_option(label=across)
        pixels = [chart(tab, "surface").evaluate(PIXEL, point) for point in points[[across, up]].to_numpy().tolist()]
        assert [int(red > blue) for red, _, blue, _ in pixels] == model.predict(points).tolist() == [0, 1, 0, 1]


def test_the_report_on_a_regressor(show):
    X, y = houses()
    model = hedgerow.GradientBoostingRegressor(n_estimators=30, max_depth=3).fit(X[:100], y[:100])
    X, y, predicted = X[100:], y[100:].to_numpy(), model.predict(X[100:])
    tab = show(hedgerow.report(model, X, y))
    scores = [metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score]
    shown = numbers(" ".join(tab.locator(".scores .model").all_inner_texts()))
    assert shown == pytest.approx([score(y, predicted) for score in scores], rel=1e-3)
    assert numbers(tab.locator(".constant").first.inner_text()) == [pytest.approx(y.std(), rel=1e-3)]
    worst = np.abs(y - predicted).argmax()
    cells = tab.locator(".worst tbody tr").first.locator("td").all_inner_texts()
    assert numbers(" ".join(cells[:3])) == pytest.approx([worst, y[worst], predicted[worst]], rel=1e-3)
    reasons = numbers(" ".join(tab.locator(".worst tbody tr").first.locator("strong").all_inner_texts()))
    assert sorted(reasons) == pytest.approx(sorted(hedgerow.shap_values(model, X)[0][worst]), rel=1e-2)
    sizes, effect = np.array(chart(tab, "effect0").evaluate(LINE)[0]).T
    low, high = ([model.predict(X.assign(size=size + step)).mean() for size in sizes] for step in (-4, 4))
    assert (np.minimum(low, high) - 3 < effect).all() and (effect < np.maximum(low, high) + 3).all()
    assert tab.locator(".columns td:nth-child(2)").all_inner_texts() == ["numbers", "numbers", "categories"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_report_on_a_classifier(show, n_classes):
    X, price = houses(300)
    y = np.array(["cheap", "dear", "fair"])[pd.qcut(price, n_classes, labels=False)]
    model = hedgerow.GradientBoostingClassifier(n_estimators=10, max_depth=2).fit(X[:100], y[:100])
    tab, chances, predicted = show(hedgerow.report(model, X, y)), model.predict_proba(X), model.predict(X)
    expected = [
        100 * metrics.accuracy_score(y, predicted),
        100 * metrics.balanced_accuracy_score(y, predicted),
        metrics.log_loss(y, chances),
        metrics.roc_auc_score(y, chances if n_classes > 2 else chances[:, 1], multi_class="ovr"),
    ]
    assert numbers(" ".join(tab.locator(".scores .model").all_inner_texts())) == pytest.approx(expected, rel=1e-3)
    counts = chart(tab, "confusion").locator('[aria-label="text"] text').all_text_contents()
    assert list(map(int, counts)) == metrics.confusion_matrix(y, predicted).ravel().tolist()
    assert chart(tab, "roc").is_visible() and chart(tab, "calibration").is_visible()


@pytest.mark.parametrize("page", [hedgerow.step_through, hedgerow.report])
def test_the_users_text_stays_text(show, page):
    X = pd.DataFrame({HOSTILE: [HOSTILE, "{{ 1 + 1 }}"] * 5, "体重 &amp;": range(10)})
    y = X[HOSTILE].rename("<i>")
    model = hedgerow.GradientBoostingClassifier(n_estimators=2).fit(X, y)
    tab = show(page(model, X, y))
    assert tab.locator("b, h1 i").count() == 0
    assert all(text in tab.locator("main").inner_text() for text in [HOSTILE, "{{ 1 + 1 }}", "体重 &amp;", "<i>"])
    assert HOSTILE in "".join(tab.locator("svg text").all_text_contents())


@pytest.mark.parametrize("page", [hedgerow.step_through, hedgerow.report])
def test_odd_tables_are_drawn(show, page):
    days = pd.date_range("2020-01-01", periods=40)
    X = pd.DataFrame({"day": days, "wait": days - days[0], "huge": [-np.inf, 1e308, 0, np.nan] * 10, "empty": np.nan})
    y = 1e9 + np.arange(40.0) // 20 * 3 + X.huge.isna()
    for rows in (slice(None), slice(1)):
        tab = show(page(hedgerow.GradientBoostingRegressor(n_estimators=3).fit(X[rows], y[rows]), X[rows], y[rows]))
        assert "NaN" not in "".join(tab.locator(".chart").evaluate_all("all => all.map(each => each.innerHTML)"))
    X, late = X[["day", "huge"]], days > "2020-01-20"
    tab = show(page(hedgerow.RandomForestClassifier(n_estimators=3, max_features=None).fit(X, late), X, late))
    assert "2020-01-" in tab.locator("main").inner_text()


def shown_scores(tab):
    return {
        card.locator("dt").inner_text(): numbers(" ".join(card.locator("dd").all_inner_texts()))
        for card in tab.locator(".scores > div").all()
    }


def test_counts_with_an_offset_show_deviance_and_deciles(show):
    X, price = houses(400)
    exposure = np.random.default_rng(1).uniform(0.2, 3, 400)
    y, offset = np.random.default_rng(2).poisson(exposure * np.exp(price / 300)), np.log(exposure)
    model = hedgerow.GradientBoostingRegressor(n_estimators=9, max_depth=2, loss="poisson").fit(X, y, offset=offset)
    expected, tab = model.predict(X, offset=offset), show(hedgerow.report(model, X, y, offset=offset))
    deviances = [metrics.mean_poisson_deviance(y, each) for each in (expected, exposure * y.sum() / exposure.sum())]
    assert shown_scores(tab)["Mean Poisson deviance"] == pytest.approx(deviances, rel=1e-3)
    top = np.argsort(expected)[-40:]
    bar = numbers(chart(tab, "deciles").locator("rect title").last.text_content())
    assert bar == pytest.approx([y[top].mean(), expected[top].mean()], rel=1e-3)
    go_to(tab := show(hedgerow.step_through(model, X, y, offset=offset)), 9)
    assert numbers(tab.locator(".sentence").inner_text())[-1] == pytest.approx(deviances[0], rel=1e-3)
    with pytest.raises(ValueError, match="offset"):
        hedgerow.report(model, X, y)


@pytest.mark.parametrize("strategy", ["auto", "vector"])
def test_one_of_several_outputs_is_followed(show, strategy):
    X, y = houses()
    settings, both = {"n_estimators": 5, "max_depth": 2, "multi_strategy": strategy}, pd.concat([y, X.age], axis=1)
    quantiles = hedgerow.GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.5, 0.9], n_estimators=5).fit(X, y)
    scores = shown_scores(show(hedgerow.report(quantiles, X, y, output=2)))
    loss = metrics.mean_pinball_loss(y, quantiles.predict(X)[:, 2], alpha=0.9)
    assert scores["Pinball loss"][0] == pytest.approx(loss, rel=1e-3)

    targets = hedgerow.GradientBoostingRegressor(**settings).fit(X, both)
    go_to(tab := show(hedgerow.step_through(targets, X, both, output=1)), 5)
    assert tab.locator("h1").inner_text().endswith("age")
    np.testing.assert_allclose(dots(tab, "fit")[:2], [X.age, targets.predict(X)[:, 1]], atol=0.01)

    flags = both > both.mean()
    labels = hedgerow.GradientBoostingClassifier(**settings).fit(X, flags)
    loss = metrics.log_loss(flags.price, labels.predict_proba(X)[:, 0])
    assert shown_scores(show(hedgerow.report(labels, X, flags)))["Log loss"][0] == pytest.approx(loss, rel=1e-3)


def test_rankers_and_survival_models_get_a_report(show):
    X, y = houses()
    grades, queries, times = pd.qcut(y, 3, labels=False), np.arange(150) // 15, np.c_[1000 - y, np.arange(150) % 4 > 0]
    ranker = hedgerow.GradientBoostingRanker(n_estimators=5).fit(X, grades, groups=queries)
    result, by_chance = shown_scores(show(hedgerow.report(ranker, X, grades, groups=queries)))["NDCG@10"]
    assert by_chance < result == pytest.approx(ranker.score(X, grades, queries), rel=1e-3)
    survival = hedgerow.GradientBoostingSurvival(n_estimators=5).fit(X, times)
    result, by_chance = shown_scores(show(hedgerow.report(survival, X, times)))["Concordance"]
    assert (result, by_chance) == (pytest.approx(survival.score(X, times), rel=1e-3), pytest.approx(0.5, abs=0.1))
    with pytest.raises(ValueError, match="groups"):
        hedgerow.report(ranker, X, grades)
    with pytest.raises(ValueError, match="GradientBoostingSurvival"):
        hedgerow.step_through(survival, X, times)


def test_a_page_renders_in_a_notebook(show):
    X, y = houses()
    page = hedgerow.report(hedgerow.RandomForestRegressor(n_estimators=3).fit(X, y), X, y)
    tab = show(f"<!doctype html><meta charset=utf-8><h1>A notebook</h1>{page._repr_html_()}")
    expect(tab.frame_locator("iframe").locator('[data-chart="fit"] svg')).to_be_visible()
    height = tab.frames[-1].evaluate("document.body.offsetHeight")
    expect(tab.locator("iframe")).to_have_css("height", f"{height + 2}px")


def test_the_tour(show):
    tab = show(tour())
    houses, jobs, rates = (tab.locator(f"#{name}") for name in ("houses", "jobs", "rates"))
    go_to(houses, 3)
    assert "size ≤ 2,750" in houses.locator(".sentence").inner_text()
    assert houses.locator("td:nth-child(3)").all_inner_texts() == ["2.8747", "2.8747", "4.4580", "5.4719", "6.3208"]
    assert "0.8959" in jobs.locator(".sentence").inner_text()
    go_to(jobs, 2)
    assert sorted(jobs.locator("td:nth-child(4)").all_inner_texts()) == ["0.0833"] * 6 + ["0.5000"]
    best_counts = []
    for rate in ("0.3", "0.03"):
        rates.get_by_text(rate, exact=True).click()
        best_counts.append(numbers(rates.locator(".sentence").inner_text())[-1])
    assert best_counts[1] > 5 * best_counts[0]
    _, boosting, forest = numbers(tab.locator("#forest .sentence").inner_text())
    assert boosting > forest

    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert sum(numbers(tab.evaluate("getComputedStyle(document.body).backgroundColor"))) < sum(numbers(light)) / 4
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
