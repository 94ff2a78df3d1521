"""Random meetings in layouts composed from parts, most of which no product has. The words are model-written."""

import random

from meetmix_assets_tests.meetings.corpora.exports import join_turns

NAMES = {
    "en": ["Nessa Thorley", "Bram Okoro", "Marchetti, Ines", "Speaker 2", "Dr. Wu", "SPEAKER_03", "Me"],
    "de": ["Jörg Müller", "Anke von Zitz", "Sprecher 1", "Özlem Çelik"],
    "ru": ["Ольга Иванова", "Пётр", "Спикер 3"],
    "ar": ["ليلى حداد", "عمر", "سامي ناصر"],
    "zh": ["沈若梅", "郭一帆", "说话人 1"],
    "ja": ["田中 太郎", "佐藤", "鈴木花子"],
}
SAID = {
    "en": "Yes.|We meet at 10:30 on Friday.|Is 4,000 enough?|One point: the roof leaks.|Picking starts at 7:30.|"
    "I will ring the farm shop today.|Thank you, Bram.|The link is example.com if you need it.|Right - let us vote.",
    "de": "Ja.|Wir treffen uns am 3. März um 10:30 Uhr.|Reicht das?|Das ist erledigt.|Ich rufe heute an.",
    "ru": "Да.|Встречаемся в 10:30 в пятницу.|Этого хватит?|Бюджет утверждён.|Я позвоню сегодня.",
    "ar": "نعم.|نجتمع يوم الجمعة في 10:30 صباحا.|هل هذا يكفي؟|تمت الموافقة على الميزانية.",
    "zh": "好的。|我们周五10:30开会。|你能去租一台吗？|今年的梨熟得早。|我今天就打电话。",
    "ja": "はい。|金曜日の10:30に集まります。|それで足りますか？|予算を承認しました。",
}
NOTICES = {
    "en": ("{} started transcription", "{} stopped transcription"),
    "de": ("{} hat die Transkription gestartet", "{} hat die Transkription gestoppt"),
    "ru": ("{} начал(а) транскрибирование", "{} остановил(а) транскрибирование"),
    "ar": ("{} بدأ النسخ الكتابي", "{} أوقف النسخ الكتابي"),
    "zh": ("{} 已开始听录", "{} 已停止听录"),
    "ja": ("{} が文字起こしを開始しました", "{} が文字起こしを停止しました"),
}
TIMES = [
    lambda s: f"{s // 60}:{s % 60:02}",
    lambda s: f"00:{s // 60:02}:{s % 60:02}",
    lambda s: f"00:{s // 60:02}:{s % 60:02}.250",
    lambda s: f"9:{s // 60:02} AM",
    lambda s: f"7:{s // 60:02}:{s % 60:02} pm",
    lambda s: f"2026-03-03 09:{s // 60:02}:{s % 60:02}",
    lambda s: f"03/03/2026, 09:{s // 60:02} AM",
    lambda s: f"{s // 60:02}:{s % 60:02} - {s // 60:02}:59",
]
BRACKETS = ["{}", "{}", "[{}]", "({})", "<{}>", "*[{}]*"]
DECORATIONS = ["{}", "{}", "{}", "**{}**", "[{}]", "- **{}**", "\N{RIGHT-TO-LEFT MARK}{}\N{RIGHT-TO-LEFT MARK}"]
TURNS = [
    "{name}{colon}{said}",
    "{time} {name}{colon}{said}",
    "{time} - {name}{colon}{said}",
    "{name} {time}{colon}{said}",
    "{name}{colon}{time} {said}",
    "{name}{colon}{said} {time}",
    "{time}\n{name}{colon}{said}",
    "{name}\t{time}\t{said}",
    "{time} | {name} | {said}",
    "{name} {time}\n{said}",
    "{name}   {time}\n{said}",
    "{name} {time}:\n{said}",
    "{name} - {time}\n{said}",
    "{time} {name}\n{said}",
    "{name}\n{time}\n{said}",
    "{time}\n{name}\n{said}",
    "{name}{colon}\n{said}",
]
HEADERS = [
    "",
    "",
    "## Transcript",
    "---\ntitle: Orchard\ndate: 2026-03-03\n---",
    "Orchard sync\nMarch 3, 2026, 10:02AM\n41m 10s",
    "Obstgarten-20260303\n3. März 2026, 07:15\n1 Min. 50 Sek.",
    "2026年9月3日 上午 9:10|6分钟 20秒\n\n关键词:\n梨、榨汁机\n\n文字记录:",
    "Orchard (2026-03-03 10:02 GMT) - Transcript\nAttendees\n{names}\nThis text was made by a computer.",
    "Orchard sync\nDate: 3 March 2026\nAttendees: {names}",
]
FOOTERS = [
    "",
    "",
    "Transkribiert von https://notta.ai",
    "Meeting ended after 00:41:00",
    "\nЭтот текст создан автоматически.",
]


def composed(seed):
    """Return a file's name, its text, and the transcript that it holds."""
    chance = random.Random(seed)
    language = chance.choice(list(NAMES))
    names = chance.sample(NAMES[language], chance.randint(2, 3))
    speakers = [*names[:2], *chance.choices(names, k=chance.randint(3, 40))]
    turns = [(name, " ".join(chance.sample(SAID[language].split("|"), chance.randint(1, 2)))) for name in speakers]
    turn, time, brackets, decoration = map(chance.choice, (TURNS, TIMES, BRACKETS, DECORATIONS))
    colon = "\N{FULLWIDTH COLON}" if language in ("zh", "ja") and chance.random() < 0.7 else ": "
    if not turn.startswith("{name}"):
        decoration = decoration.removeprefix("- ")
    written = [
        turn.format(name=decoration.format(name), time=brackets.format(time(7 + 41 * n)), colon=colon, said=said)
        for n, (name, said) in enumerate(turns)
    ]
    opening, closing = (notice.format(names[0]) for notice in NOTICES[language]) if chance.random() < 0.25 else ("", "")
    header = chance.choice(HEADERS).format(names=", ".join(names))
    parts = [header, opening, chance.choice(["\n", "\n\n"]).join(written), closing or chance.choice(FOOTERS)]
    return chance.choice(["a.txt", "a.md", "a.docx"]), "\n".join(filter(None, parts)), join_turns(turns)
