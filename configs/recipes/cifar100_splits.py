# SDCLR's recipe on the official splits of CIFAR-100-LT, which COLT and the temperature schedules also use.
_base_ = "cifar100_lt.py"
epochs = 2000
data = dict(published_split=1)
augment = dict(interpolation="bicubic", mean=(0, 0, 0), std=(1, 1, 1))
optimizer = dict(weight_decay=1e-4)
schedule = dict(warmup=0.005, by_step=True)
