"""Arrays, tables, statistics and plots."""

import io

from .table import samples, step, use


@step("numpy", "solver")
def _numpy() -> None:
    numpy = use("numpy")
    numpy.linalg.solve(numpy.eye(2), numpy.random.rand(2))


@step("scipy", "filter and solver")
def _scipy() -> None:
    eye = use("numpy").eye(3)
    use("scipy.linalg").solve(eye, eye)
    use("scipy.sparse").csr_matrix(eye).dot(eye)
    use("scipy.ndimage").gaussian_filter(eye, 1)
    use("scipy.signal").convolve(eye, eye)
    use("scipy.stats").norm.cdf(0)
    use("scipy.optimize").minimize(lambda x: (x**2).sum(), [1.0])


@step("pandas", "table")
def _pandas() -> None:
    table = use("pandas").read_csv(io.StringIO("a,b\nx,1\nx,2\n"))
    str(table.groupby("a").sum())


@step("pyarrow", "table", needs="numpy")
def _pyarrow() -> None:
    use("pyarrow").array(use("numpy").arange(3)).to_numpy()


@step("h5py", "file")
def _h5py() -> None:
    with use("h5py").File("trial.h5", "w", driver="core", backing_store=False) as file:
        file.create_dataset("a", data=samples()[0])[0]


@step("xarray", "array")
def _xarray() -> None:
    use("xarray").DataArray(samples()[0], dims=("a", "b")).mean("a").to_pandas()


@step("sklearn", "fit")
def _sklearn() -> None:
    points, classes = samples()
    points = use("sklearn.preprocessing").StandardScaler().fit_transform(points)
    forest = use("sklearn.ensemble").RandomForestClassifier(n_estimators=2)
    for model in (use("sklearn.linear_model").LogisticRegression(), forest):
        use("sklearn.metrics").accuracy_score(classes, model.fit(points, classes).predict(points))


@step("sklearn", "regression and clustering", side=True)
def _sklearn_others() -> None:
    points, classes = samples()
    use("sklearn.linear_model").Ridge().fit(points, classes)
    use("sklearn.cluster").KMeans(n_clusters=2, n_init=1).fit(points)


@step("imblearn", "resampling")
def _imblearn() -> None:
    use("imblearn.over_sampling").SMOTE().fit_resample(*samples())


@step("statsmodels", "fit")
def _statsmodels() -> None:
    points, classes = samples()
    use("statsmodels.api").OLS(classes, points).fit()


@step("xgboost", "fit")
def _xgboost() -> None:
    xgboost, (points, classes) = use("xgboost"), samples()
    data = xgboost.DMatrix(points, label=classes)
    xgboost.train({"nthread": 1}, data, 1).predict(data)


@step("xgboost", "classifier", needs="sklearn")
def _xgboost_classifier() -> None:
    use("xgboost").XGBClassifier(n_estimators=1, n_jobs=1).fit(*samples()).predict(samples()[0])


@step("lightgbm", "fit")
def _lightgbm() -> None:
    lightgbm, (points, classes) = use("lightgbm"), samples()
    lightgbm.train({"num_threads": 1}, lightgbm.Dataset(points, classes), 1).predict(points)


@step("lightgbm", "classifier", needs="sklearn")
def _lightgbm_classifier() -> None:
    use("lightgbm").LGBMClassifier(n_estimators=1, n_jobs=1).fit(*samples()).predict(samples()[0])


@step("faiss", "search")
def _faiss() -> None:
    index, points = use("faiss").IndexFlatL2(2), samples()[0].astype("float32")
    index.add(points)
    index.search(points, 1)


@step("numba", "compiled function")
def _numba() -> None:
    use("numba").njit(lambda values: values[0] + 1)(use("numpy").ones(2))


@step("matplotlib", "plot")
def _matplotlib() -> None:
    figure = use("matplotlib.pyplot").figure(figsize=(1, 1))
    figure.gca().plot([0, 1])
    figure.savefig(io.BytesIO(), format="png")


@step("seaborn", "plot")
def _seaborn() -> None:
    use("seaborn").heatmap(samples()[0][:2])


@step("shapely", "geometry")
def _shapely() -> None:
    use("shapely.geometry").Point(0, 0).buffer(1)


@step("gradio", "interface")
def _gradio() -> None:
    use("gradio").Interface(lambda text: text, "text", "text", analytics_enabled=False)
