# S²LA at its paper's length of 1,000 epochs, on the small ResNet. Both cells share one schedule.
config = "simclr_cifar100_lt"
plugins = ["none", "s2la"]
options = {
    "backbone.layers": (1, 1, 1, 1),
    "backbone.channels": (32, 64, 128, 256),
    "backbone.stem_stride": 2,
    "schedule.knee": 0.5,
    "schedule.knee_factor": 0.6,
    "runtime.cpu_fallback": True,
}
protocols = ["standardized"]
