"""Exporting an adapter or a merged model to a folder that can be used without MeetMix."""
