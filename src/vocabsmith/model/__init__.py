"""What needs a model: training the rows of new tokens (`adapt`), and judging the result against the base (`gate`).

Each `options` and `result`, `checkpoint`, `seen` and the modules that read data do not import torch, so that bad
input is refused before it loads.
"""
