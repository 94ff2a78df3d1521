"""An adapter or a merged model, in a folder that needs no MeetMix."""
