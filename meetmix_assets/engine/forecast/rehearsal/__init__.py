"""`meetmix rehearse`: trying the hardest work of each model briefly, before a study is paid for."""
