# rwSAM around SimCLR.
recipe = "digits_lt"
method = dict(type="rwsam", base=dict(type="simclr"))
