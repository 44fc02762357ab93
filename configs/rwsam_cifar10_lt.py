# rwSAM around SimSiam.
recipe = "cifar10_lt"
method = dict(type="rwsam", base=dict(type="simsiam"))
