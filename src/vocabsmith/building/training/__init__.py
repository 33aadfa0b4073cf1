"""Train once, measure every size, pick one."""
