"""Prompts with their answers. int8 takes the sizes of its activations from them, and engines are tried on them."""

SAMPLES = [
    (
        "Lake Baikal\nLake Baikal is a rift lake in southern Siberia, Russia. At 1,642 metres (5,387 ft) it is the "
        "deepest lake on Earth, and it was named a World Heritage Site in 1996.\n\nAngara\nThe Angara is the only "
        "river that drains the lake; it flows through Irkutsk and joins the Yenisei.\n\n"
        "Question: Which river does the outflow of the deepest lake join?\nAnswer:",
        "the Yenisei",
    ),
    (
        "Metropolis (1927 film)\nMetropolis is a 1927 German science-fiction film directed by Fritz Lang "
        '(5 December 1890 - 2 August 1976).\n\nCasablanca\n"Casablanca" is an American romantic drama of 1942, made '
        "by Warner Bros.\n\nQuestion: Were both films made in the same country?\nAnswer:",
        "no",
    ),
    ("Question: when did apollo 11 land on the moon\nAnswer:", "20 July 1969"),
]
