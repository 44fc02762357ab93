# SeLa on its own schedule; sela_cifar100_lt is on the common one.
recipe = "cifar100_lt"
method = dict(type="sela")
epochs = 400
batch_size = 128
optimizer = dict(lr=0.03)
schedule = dict(warmup=0, milestones=(0.6, 0.8))
