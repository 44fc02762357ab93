# rwSAM around MoCo.
recipe = "imagenet_lt"
method = dict(type="rwsam", base=dict(type="moco"))
