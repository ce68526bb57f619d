# mypy: ignore-errors
"""A first small job with each package for arrays, tables, pictures and sound.

A job uses only what its package has offered for years, and imports only that package and NumPy.
"""


def samples():
    import numpy as np

    features = np.random.RandomState(0).rand(40, 4).astype("float32")
    return features, (features[:, 0] > 0.5).astype("int64")


def picture():
    import numpy as np

    return np.random.RandomState(0).randint(0, 255, (64, 64, 3)).astype("uint8")


def tone():
    import numpy as np

    return np.sin(np.arange(8000) / 10).astype("float32")


def use_albumentations():
    import albumentations as a

    steps = a.Compose([a.Resize(32, 32), a.HorizontalFlip(p=1), a.Normalize()])
    assert steps(image=picture())["image"].shape == (32, 32, 3)


def use_cftime():
    import cftime

    assert cftime.num2date([1], "days since 2000-01-01")[0].day == 2


def use_datasets():
    import datasets

    rows = datasets.Dataset.from_dict({"text": ["a", "bb"]})
    assert rows.map(lambda row: {"size": len(row["text"])})[1]["size"] == 2


def use_faiss_cpu():
    import faiss

    index = faiss.IndexFlatL2(4)
    index.add(samples()[0])
    index.search(samples()[0][:1], 2)


def use_gradio():
    import gradio

    demo = gradio.Interface(fn=lambda text: text, inputs="text", outputs="text")
    assert demo.get_config_file()


def use_h5py():
    import h5py

    with h5py.File("data.h5", "w") as file:
        file["features"] = samples()[0]
        assert file["features"][:].shape == (40, 4)


def use_imageio():
    import imageio

    imageio.imwrite("picture.png", picture())
    assert imageio.imread("picture.png").shape == (64, 64, 3)


def use_librosa():
    import librosa

    librosa.feature.melspectrogram(y=tone(), sr=16000)


def use_matplotlib():
    import matplotlib.pyplot as plt

    plt.plot(tone()[:50])
    plt.savefig("plot.png")


def use_numba():
    import numba

    numba.njit(lambda values: values[0] + values[1])(tone())


def use_numpy():
    import numpy as np

    np.linalg.svd(samples()[0])


def use_onnx():
    import onnx

    onnx.checker.check_model(onnx_model())


def onnx_model():
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [40, 4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    model.ir_version = 7
    return model


def use_onnxruntime_gpu():
    import onnxruntime

    assert "CUDAExecutionProvider" in onnxruntime.get_available_providers(), "built without CUDA"
    model = onnx_model().SerializeToString()  # its stack asks for onnx too
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    session.run(None, {"x": samples()[0]})


def use_opencv_python():
    import cv2

    cv2.imwrite("picture.png", cv2.resize(picture(), (32, 32)))
    assert cv2.cvtColor(cv2.imread("picture.png"), cv2.COLOR_BGR2GRAY).shape == (32, 32)


use_opencv_python_headless = use_opencv_python


def use_pandas():
    import pandas as pd

    pd.DataFrame({"kind": ["a", "b", "a"], "size": [1, 2, 3]}).to_csv("table.csv", index=False)
    assert pd.read_csv("table.csv").groupby("kind")["size"].sum()["a"] == 4


def use_pyarrow():
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"tone": tone()}), "table.parquet")
    pyarrow.parquet.read_table("table.parquet")["tone"].to_numpy()


def use_scikit_image():
    from skimage import color, filters, transform

    filters.sobel(transform.resize(color.rgb2gray(picture()), (32, 32)))


def use_scikit_learn():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    make_pipeline(StandardScaler(), LogisticRegression()).fit(*samples()).score(*samples())


def use_scipy():
    from scipy import linalg, optimize, stats

    linalg.svd(samples()[0])
    optimize.minimize(lambda x: (x[0] - 1) ** 2, [0.0])
    stats.norm.cdf(0)


def use_seaborn():
    import seaborn

    seaborn.scatterplot(x=tone()[:20], y=tone()[20:40]).figure.savefig("plot.png")


def use_soundfile():
    import soundfile

    soundfile.write("tone.wav", tone(), 16000)
    assert soundfile.read("tone.wav")[1] == 16000


def use_spacy():
    import spacy

    assert len(spacy.blank("en")("It runs.")) == 3


def use_statsmodels():
    import statsmodels.api as sm

    features, labels = samples()
    sm.OLS(labels, sm.add_constant(features)).fit()


def use_tensorboard():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    EventAccumulator(".").Reload()


def use_xarray():
    import xarray

    xarray.DataArray(samples()[0], dims=("row", "column")).mean("row")


def use_xgboost():
    import xgboost

    assert xgboost.build_info()["USE_CUDA"], "built without CUDA"
    xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(*samples()).predict(samples()[0])
