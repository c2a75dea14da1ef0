"""Neural recommenders, which are trained with PyTorch and scored with NumPy."""

from scorbench_models.neural.mult_vae import MultVAE
from scorbench_models.neural.sasrec import SASRec

__all__ = ["MultVAE", "SASRec"]
