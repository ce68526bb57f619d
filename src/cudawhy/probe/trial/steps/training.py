"""Layers, optimizers and what runs a training."""

import contextlib
import tempfile

from .table import samples, step, use


@step("torch", "training step")
def _torch() -> None:
    torch = use("torch")
    layer = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)  # imports the compiler, and SymPy
    layer(torch.ones(2)).sum().backward()
    optimizer.step()


@step("accelerate", "preparing", needs="torch")
def _accelerate() -> None:
    use("accelerate").Accelerator(cpu=True).prepare(use("torch").nn.Linear(2, 1))


@step("safetensors", "saving", needs="numpy")
def _safetensors() -> None:
    library = use("safetensors.numpy")
    library.load(library.save({"a": samples()[0]}))


@step("lightning", "trainer", needs="torch")
def _lightning() -> None:
    use("lightning").Trainer(accelerator="cpu", logger=False)


@step("pytorch_lightning", "trainer", needs="torch")
def _pytorch_lightning() -> None:
    use("pytorch_lightning").Trainer(accelerator="cpu", logger=False)


@step("torchmetrics", "metric", needs="torch")
def _torchmetrics() -> None:
    use("torchmetrics").MeanSquaredError()(use("torch").ones(2), use("torch").ones(2))


@step("torch_geometric", "layer", needs="torch")
def _torch_geometric() -> None:
    torch = use("torch")
    use("torch_geometric.nn").GCNConv(2, 2)(torch.ones(2, 2), torch.tensor([[0], [1]]))


@step("torchao", "quantization", needs="torch")
def _torchao() -> None:
    use("torchao.quantization")


@step("bitsandbytes", "layer", needs="torch")
def _bitsandbytes() -> None:
    use("bitsandbytes").nn.Linear8bitLt(2, 2)


@step("tensorboard", "summary")
def _tensorboard() -> None:
    use("tensorboard.compat.proto.event_pb2").Event(step=1).SerializeToString()


@step("tensorboardX", "summary")
def _tensorboard_x() -> None:
    with contextlib.closing(use("tensorboardX").SummaryWriter(tempfile.mkdtemp())) as writer:
        writer.add_scalar("a", 1.0, 1)


@step("onnx", "tensor")
def _onnx() -> None:
    helper = use("onnx.numpy_helper")
    helper.to_array(helper.from_array(samples()[0]))


@step("gymnasium", "environment")
def _gymnasium() -> None:
    environment = use("gymnasium").make("CartPole-v1")
    environment.reset()
    environment.step(0)


@step("stable_baselines3", "policy", needs="torch")
def _stable_baselines() -> None:
    use("stable_baselines3").PPO("MlpPolicy", "CartPole-v1", device="cpu")


def _keras_layer(module: str) -> None:
    keras = use(module)
    with contextlib.ExitStack() as stack:
        backend = keras.backend.backend()
        if backend == "tensorflow":
            use("tensorflow").config.set_visible_devices([], "GPU")
        elif backend == "torch":
            stack.enter_context(keras.device("cpu"))
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.train_on_batch(*(values.astype("float32") for values in samples()))


@step("keras", "layer", after="tensorflow jax torch")
def _keras() -> None:
    _keras_layer("keras")


@step("tf_keras", "layer", needs="tensorflow")
def _tf_keras() -> None:
    _keras_layer("tf_keras")


@step("tensorflow", "Keras layer", needs="keras")
def _tensorflow() -> None:
    use("tensorflow").keras.layers.Dense(1)  # loaded when it is first asked for


@step("tensorflow_probability", "distribution", needs="tensorflow tf_keras")
def _probability() -> object:
    return use("tensorflow_probability").distributions


@step("flax", "layer", needs="jax")
def _flax() -> None:
    jax, layer = use("jax"), use("flax.linen").Dense(1)
    ones = use("jax.numpy").ones(2)
    layer.apply(layer.init(jax.random.PRNGKey(0), ones), ones)


@step("optax", "update", needs="jax")
def _optax() -> None:
    optax, weights = use("optax"), {"a": use("jax.numpy").ones(2)}
    optimizer = optax.adam(0.1)
    optax.apply_updates(weights, optimizer.update(weights, optimizer.init(weights))[0])


@step("equinox", "layer", needs="jax")
def _equinox() -> None:
    equinox = use("equinox")
    layer = equinox.nn.Linear(2, 1, key=use("jax").random.PRNGKey(0))
    equinox.filter_jit(layer)(use("jax.numpy").ones(2))


@step("haiku", "layer", needs="jax")
def _haiku() -> None:
    haiku = use("haiku")
    layer = haiku.transform(lambda values: haiku.Linear(1)(values))
    layer.init(use("jax").random.PRNGKey(0), use("jax.numpy").ones(2))
