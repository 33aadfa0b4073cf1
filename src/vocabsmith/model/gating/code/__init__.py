"""HumanEval+ and MBPP+ (Liu et al. 2023), through evalplus."""
