# The CIFAR-100-LT recipe on CIFAR-10-LT.
_base_ = "cifar100_lt.py"
data = dict(type="cifar10_lt")
method_presets = dict(
    hcl=dict(arguments=dict(class_prior=0.1)),
    isogclr=dict(augment=dict(mean=(0.4914, 0.4822, 0.4465), std=(0.2023, 0.1994, 0.2010))),
)
