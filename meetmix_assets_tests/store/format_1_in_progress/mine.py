def length_ratio(minutes, references, transcript):
    return len(minutes.split()) / len(transcript.split())
