# The methods of the two papers with and without S²LA on digits, in minutes on a CPU. Not their protocol.
config = "simclr_digits_lt"
seeds = [0, 1, 2]
parts = [
    dict(
        methods=[
            "simclr",
            "focal",
            "sdclr",
            "bcl",
            "bcl_d",
            "sela",
            "simsiam",
            "moco",
            "rwsam",
            "supervised",
        ],
        plugins=["none", "s2la"],
    ),
    dict(methods=["untrained"]),
]
