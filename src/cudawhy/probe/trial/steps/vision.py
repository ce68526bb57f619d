"""Pictures, video and the models for them."""

import io

from .table import picture, require, step, use


@step("PIL", "picture")
def _pillow() -> None:
    use("PIL.Image").new("RGB", (4, 4)).resize((2, 2)).save(io.BytesIO(), "PNG")


@step("cv2", "resizing")
def _opencv() -> None:
    cv2 = use("cv2")
    # Removing one of OpenCV's wheels takes the files of the others, and leaves the folder.
    require(hasattr(cv2, "imread"), "the module cv2 is empty")
    cv2.imencode(".png", cv2.resize(picture(), (2, 2)))


@step("skimage", "filter")
def _skimage() -> None:
    gray = use("skimage.color").rgb2gray(picture())
    use("skimage.filters").gaussian(use("skimage.transform").resize(gray, (4, 4)))
    use("skimage.measure").label(gray > 0)
    use("skimage.io")


@step("imageio", "picture")
def _imageio() -> None:
    use("imageio").imwrite(io.BytesIO(), picture(), format="png")


@step("av", "frame")
def _av() -> None:
    use("av").VideoFrame(16, 16, "rgb24").reformat(format="yuv420p")


@step("albumentations", "transform")
def _albumentations() -> None:
    library = use("albumentations")
    steps = [library.Resize(8, 8), library.HorizontalFlip(p=1), library.Normalize()]
    library.Compose(steps)(image=picture())


@step("torchvision", "transform", needs="torch")
def _torchvision() -> None:
    transforms = use("torchvision.transforms")
    steps = [transforms.ToPILImage(), transforms.Resize(8), transforms.ToTensor()]
    transforms.Compose(steps)(picture())


@step("kornia", "filter", needs="torch")
def _kornia() -> None:
    use("kornia.filters").gaussian_blur2d(use("torch").ones(1, 1, 8, 8), (3, 3), (1.0, 1.0))


@step("timm", "model", needs="torch")
def _timm() -> None:
    use("timm").create_model("resnet18").eval()(use("torch").ones(1, 3, 32, 32))


@step("ultralytics", "model", needs="torch")
def _ultralytics() -> None:
    use("ultralytics").YOLO("yolov8n.yaml").predict(picture(32), imgsz=32, device="cpu")


@step("segmentation_models_pytorch", "model", needs="torch")
def _segmentation() -> None:
    model = use("segmentation_models_pytorch").Unet("resnet18", encoder_weights=None)
    model.eval()(use("torch").ones(1, 3, 32, 32))


@step("diffusers", "model", needs="torch")
def _diffusers() -> None:
    diffusers, torch = use("diffusers"), use("torch")
    model = diffusers.UNet2DModel(
        block_out_channels=(32,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        layers_per_block=1,
    )
    model(torch.ones(1, 3, 8, 8), 1)
    diffusers.DDPMScheduler().set_timesteps(2)
    getattr(diffusers, "DiffusionPipeline", None)


@step("diffusers", "pipeline", needs="torch transformers")
def _diffusers_pipeline() -> object:
    return use("diffusers").StableDiffusionPipeline


@step("torchcodec", "decoder", needs="torch")
def _torchcodec() -> None:
    use("torchcodec.decoders")  # opens FFmpeg


@step("xformers", "operators", needs="torch")
def _xformers() -> None:
    use("xformers.ops")
