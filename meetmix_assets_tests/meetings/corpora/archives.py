"""Small model-written corpora in their publishers' layouts."""

import io
import json
import zipfile

NITE = 'xmlns:nite="http://nite.sourceforge.net/"'


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def save_zip(path, files):
    path.write_bytes(zipped(files))
    return [path]


def xml(body):
    return f'<?xml version="1.0" encoding="ISO-8859-1"?><nite:root {NITE}>{body}</nite:root>'.encode("latin-1")


def ami_files():
    def words(agent, *entries):
        return xml("".join(f'<{tag} nite:id="{agent}{n}" {rest}</{tag}>' for n, (tag, rest) in enumerate(entries)))

    def acts(agent, *spans):
        return xml("".join(f'<dact><nite:child href="x.words.xml#{span}"/></dact>' for span in spans))

    return {
        "corpusResources/meetings.xml": xml(
            '<meeting type="scenario" observation="XS1000a" visibility="seen" seen_type="training">'
            '<speaker nxt_agent="A" role="ME"/><speaker nxt_agent="B" role="PM"/></meeting>'
            '<meeting type="non-scenario" observation="XN2000" visibility="unseen"/>'
        ),
        "words/XS1000a.A.words.xml": words(
            "A", ("w", 'starttime="5">Yes'), ("w", 'punc="true">.'), ("vocalsound", ">"), ("w", ">Café")
        ),
        "words/XS1000a.B.words.xml": words(
            "B",
            ("w", 'starttime="1">Um'),
            ("w", 'punc="true">,'),
            ("w", ">the"),
            ("disfmarker", ">"),
            ("w", ">the"),
            ("w", 'trunc="true">tel'),
            ("w", ">T_V_"),
            ("w", 'punc="true">?'),
            ("w", 'starttime="9">Good'),
        ),
        "dialogueActs/XS1000a.A.dialog-act.xml": acts("A", "id(A0)..id(A1)", "id(A2)", "id(A3)"),
        "dialogueActs/XS1000a.B.dialog-act.xml": acts("B", "id(B0)..id(B7)", "id(B8)"),
        "abstractive/XS1000a.abssumm.xml": xml(
            "<abstract><sentence>They chose\n a set.</sentence><sentence>It is small.</sentence></abstract>"
            "<actions><sentence>*NA*.</sentence></actions><decisions><sentence>Buy it.</sentence></decisions>"
            "<problems/>"
        ),
    }


def meetingbank_lines(split, count=2):
    rows = [
        {
            "id": n,
            "uid": f"TownCouncil_0102200{n}_{split} {n}",
            "summary": "Buy a bus.",
            "transcript": f"{split} bus {n}.",
        }
        for n in range(count)
    ]
    return "".join(json.dumps(row) + "\n" for row in rows)
