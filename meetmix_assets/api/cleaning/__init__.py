"""`meetmix clean`: removing what a study no longer needs, and the text of meetings that it no longer has."""
