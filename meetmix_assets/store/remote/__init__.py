"""A copy of a study's folder in object storage, from which another machine resumes."""
