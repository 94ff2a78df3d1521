"""`meetmix rehearse`: building each model's steps on a few meetings, before a study is paid for."""
