"""The words by which minutes mark a decision, an action or a denial, in each language for which they are listed."""

import re
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Cues:
    decision: re.Pattern[str]
    action: re.Pattern[str]
    denial: re.Pattern[str]

    @classmethod
    def of(cls, *patterns: str) -> Self:
        return cls(*(re.compile(pattern, re.IGNORECASE) for pattern in patterns))


CUES = {
    "en": Cues.of(
        r"\b(?:decide[ds]?|agree[ds]|approv(?:e[ds]?|ing)|adopt(?:e[ds]|s)?|resolved (?:to|that)|reject(?:ed|s)|chose"
        r"|voted|opted|settled on|denied|declined|ratified|endorsed|authori[sz](?:e[ds]?|ing)|postponed|tabled"
        r"|(?:motion|bill|amendment|resolution|proposal|ordinance)\b.{0,60}\b(?:carried|passe[ds]|fail(?:ed|s))"
        r"|turned down|gave the go-ahead|a bill for|an ordinance|a resolution|recommendation to)\b",
        r"\b(?:will|shall|should|must|(?:is|are) (?:going )?to|(?:has|have|needs?) to"
        r"|(?:was|were|is|are) (?:asked|instructed|assigned|directed|tasked|told) (?:to|with)"
        r"|(?:agreed|offered|promised|volunteered) to|(?:is|are) (?:responsible for|in charge of))\b",
        r"\b(?:not|no|never|without|against|reject\w*|den(?:y|ie[ds])|declin\w+|refus\w+|cancel\w*|fail(?:ed|s)"
        r"|defeated|dropp?\w*|turned down|voted down|cannot|\w+n['\u2019]t)\b",
    ),
    "de": Cues.of(
        r"beschl[oi]|beschluss|genehmig|abgelehnt|entschied|angenommen|zugestimmt|vereinbart|einigte",
        r"\b(?:soll(?:en)?|übernimmt|kümmert|zuständig|bis (?:zum|\w+tag|mittwoch|ende|nächste))",
        r"\b(?:nicht|kein\w*|abgelehnt|ohne|gegen)\b",
    ),
    "fr": Cues.of(
        r"décid|approuv|adopt[ée]|rejet|convenu|valid[ée]",
        r"\b(?:\w{2,}r(?:a|ont)|doi(?:t|vent)|chargée?s? de|se charge)\b",
        r"\b(?:pas|aucune?|sans|contre|rejet\w+|refus\w+)\b",
    ),
    "es": Cues.of(
        r"decidi|aprob[óoa]|aprueba|acord[óoa]|rechaz|adopt[óoa]",
        r"\b(?:\w{2,}rán?|deben?|se encarga\w*)\b",
        r"\b(?:no|sin|contra|ning\w+|rechaz\w+)\b",
    ),
    "cs": Cues.of(
        r"schválil|schválen|rozhod|usnesl|zamít|dohodl",
        r"\b(?:úkol\w*|zajistí|připraví|zašle|pošle|do (?:pátku|pondělí|konce|příští\w*))\b",
        r"\b(?:ne(?:schvál|bud|souhlas)\w+|zamít\w+|bez|proti)\b",
    ),
    "ru": Cues.of(
        r"решил|решено|утвер[дж]|одобр|отклон|постановил|договорил",
        r"поруч|ответственн|долж(?:ен|на|ны)|подготовит\b|отправит\b|до (?:конца|пятниц|понедельн|\d)",
        r"\b(?:не|нет|без|против|отклон\w+)\b",
    ),
    "ja": Cues.of(
        "決定|決ま|承認|合意|可決|否決|却下|採択", "までに|担当する|対応する|宿題", "ない|ません|否決|却下|見送"
    ),
    "zh": Cues.of(
        "决定|決定|批准|同意|通过|通過|否决|否決", "负责|負責|之前|前完成|将于|將於", "不|未|否决|否決|拒绝|拒絕"
    ),
}

CLAUSE_BREAK = re.compile(
    r"[,;]\s|[\uff0c\uff1b\u3001(]|\b(?:and|but|because|although|while|which|und|aber|et|mais|pero|ale)\b"
    r"|\b(?=(?:without|with no|ohne|sans|sin|bez|без)\b)",
    re.IGNORECASE,
)
"""A denial does not reach across this."""

DECISIONS_HEADING = re.compile(
    r"(?:key |main )?(?:decisions?(?: made| taken)?|resolutions?|resolved|agreed|beschl[uü]sse?|entscheidung(?:en)?"
    r"|décisions?|decisi[oó]n(?:es)?|acuerdos?|rozhodnutí|usnesení|решени[ея]|решили|決定事項|決定|决定|决议)",
    re.IGNORECASE,
)
ACTIONS_HEADING = re.compile(
    r"actions?(?: items?| points?)?|next(?: steps?)?|to[- ]?dos?|tasks?|follow[- ]?ups?|aufgaben?|nächste schritte"
    r"|à faire|acciones|tareas|úkoly?|задачи|поручения|宿題|アクション(?:アイテム)?|待办(?:事项)?|行动项",
    re.IGNORECASE,
)
