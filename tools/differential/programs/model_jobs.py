# mypy: ignore-errors
"""A first small job with each framework, and each library of models. Weights are random.

A job uses only what its package has offered for years, and imports only that package and its
framework, or what the package's own first example does.
"""

from data_jobs import picture, samples


def tiny_bert():
    from transformers import BertConfig, BertModel, BertTokenizerFast

    with open("vocab.txt", "w") as file:
        file.write("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nit\nruns\n")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    model = BertModel(BertConfig(vocab_size=7, num_hidden_layers=1, **sizes))
    model.save_pretrained(".")
    return model, BertTokenizerFast.from_pretrained(".")


def use_accelerate():
    import torch
    from accelerate import Accelerator

    accelerator, model = Accelerator(), torch.nn.Linear(4, 1)
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
    accelerator.backward(model(torch.ones(2, 4)).sum())
    optimizer.step()


def use_diffusers():
    import torch
    from diffusers import DDPMScheduler, DiffusionPipeline, UNet2DModel  # noqa: F401

    blocks = {"down_block_types": ("DownBlock2D",), "up_block_types": ("UpBlock2D",)}
    UNet2DModel(sample_size=8, block_out_channels=(32,), **blocks)(torch.ones(1, 3, 8, 8), 1)
    DDPMScheduler().set_timesteps(2)


def use_flax():
    import flax.linen as nn
    import jax

    layer, features = nn.Dense(2), samples()[0]
    layer.apply(layer.init(jax.random.PRNGKey(0), features), features)


def use_jax():
    import jax
    import jax.numpy as jnp

    jax.jit(jax.grad(lambda x: jnp.sum(x @ x)))(jnp.ones((2, 2))).block_until_ready()


def use_keras():
    import keras

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(optimizer="sgd", loss="mse")
    model.fit(*samples(), verbose=0)


def use_kornia():
    import kornia
    import torch

    kornia.filters.gaussian_blur2d(torch.ones(1, 3, 8, 8), (3, 3), (1.0, 1.0))


def use_lightning():
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch, index):
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    lightning.Trainer(max_steps=1).fit(Model(), torch.utils.data.DataLoader(torch.ones(2, 4)))


def use_optax():
    import jax.numpy as jnp
    import optax

    optimizer, weights = optax.adam(0.1), jnp.ones(2)
    optax.apply_updates(weights, optimizer.update(weights, optimizer.init(weights))[0])


def use_peft():
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=8, n_embd=8, n_layer=1, n_head=2))
    config = LoraConfig(r=2, lora_alpha=2, lora_dropout=0.0, task_type="CAUSAL_LM")
    get_peft_model(model, config)(input_ids=torch.tensor([[1, 2]]))


def use_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    for part in tiny_bert():
        part.save_pretrained("bert")
    assert SentenceTransformer("./bert").encode(["it runs"]).shape == (1, 8)


def use_tensorflow():
    import tensorflow as tf

    tf.matmul(tf.constant(samples()[0]), tf.ones((4, 2))).numpy()


def use_timm():
    import timm
    import torch

    timm.create_model("resnet18", pretrained=False).eval()(torch.ones(1, 3, 32, 32))


def use_torch():
    import torch

    layer = torch.nn.Linear(4, 1)
    layer(torch.ones(2, 4)).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=0.1).step()
    torch.from_numpy(samples()[0]).numpy()


def use_torchaudio():
    import torch
    import torchaudio

    torchaudio.transforms.MelSpectrogram(n_mels=16)(torch.ones(1, 8000))


def use_torchmetrics():
    import torch
    import torchmetrics

    torchmetrics.MeanSquaredError()(torch.ones(2), torch.zeros(2))


def use_torchvision():
    import torch
    from torchvision import ops, transforms

    steps = [transforms.ToPILImage(), transforms.Resize(32), transforms.ToTensor()]
    transforms.Compose(steps)(picture())
    ops.nms(torch.tensor([[0.0, 0.0, 1.0, 1.0]]), torch.ones(1), 0.5)


def use_transformers():
    from transformers import AutoModel, AutoTokenizer, pipeline  # noqa: F401

    _, tokenizer = tiny_bert()
    AutoModel.from_pretrained(".")(**tokenizer("it runs", return_tensors="pt"))


def use_ultralytics():
    from ultralytics import YOLO

    YOLO("yolov8n.yaml").predict(picture(), imgsz=64)
