"""Arrays, tables, statistics and plots."""

from .table import step, use


@step("scipy", "filter and solver")
def _scipy() -> None:
    eye = use("numpy").eye(3)
    use("scipy.linalg").solve(eye, eye)
    use("scipy.sparse").csr_matrix(eye).dot(eye)
    use("scipy.ndimage").gaussian_filter(eye, 1)
    use("scipy.signal").convolve(eye, eye)
