"""Model-written minutes and meetings in other languages."""

import random
from typing import NamedTuple


class Written(NamedTuple):
    minutes: str
    """With a place for an action's owner."""
    owners: tuple[str, str]
    unrelated: str


WRITTEN = {
    "de": Written(
        "Der Vorstand hat das Budget für die Brücke beschlossen. {} prüft bis Freitag die Angebote.",
        ("Müller", "Möller"),
        "Im Garten blühen heute schöne Rosen, während zwei Katzen schlafen.",
    ),
    "cs": Written(
        "Výbor schválil rozpočet na opravu střechy a příští týden vybere dodavatele. Úkol má {}.",
        ("Čížek", "Žáček"),
        "Včera celý den pršelo, takže jsme zůstali doma u kamen.",
    ),
    "fr": Written(
        "Le comité a approuvé le budget du toit. {} enverra le devis avant vendredi prochain.",
        ("Zoé", "Zoë"),
        "Des chats dorment sur une vieille chaise pendant que nous marchons.",
    ),
    "ru": Written(
        "Комитет утвердил бюджет на ремонт крыши. {} отправит смету до пятницы.",
        ("Ольга", "Мария"),
        "Вчера весь день шёл дождь, поэтому кошки спали дома.",
    ),
    "ar": Written(
        "وافقت اللجنة على ميزانية إصلاح السقف. سيرسل {} العرض قبل يوم الجمعة.",
        ("عمر", "سامي"),
        "كانت القطط نائمة في الحديقة بينما هطل المطر طوال الليل.",
    ),
    "hi": Written(
        "समिति ने छत की मरम्मत का बजट मंज़ूर किया। {} शुक्रवार तक अनुमान भेजेंगी।",
        ("रीता", "रेता"),
        "कल पूरे दिन बारिश हुई और बिल्लियाँ घर में सोती रहीं।",
    ),
    "zh": Written(
        "委员会批准了维修屋顶的预算。{}将在周五之前发送报价。",
        ("沈若梅", "郭一帆"),
        "昨天整天下雨，小猫都躲起来睡觉。",
    ),
    "ja": Written(
        "委員会は屋根の修理の予算を承認しました。{}さんが金曜日までに見積書を送ります。",
        ("田中", "佐藤"),
        "昨日ずっと雨だったから、猫たちもよく寝ていたね。",
    ),
    "ko": Written(
        "위원회는 지붕 수리 예산을 승인했습니다. {} 씨가 금요일까지 견적서를 보냅니다.",
        ("김민수", "박지영"),
        "어제는 하루 종일 비가 와서 고양이들이 집에서 잤어요.",
    ),
    "th": Written(
        "คณะกรรมการอนุมัติงบประมาณซ่อมหลังคา {}จะส่งใบเสนอราคาภายในวันศุกร์",
        ("สมชาย", "มาลี"),
        "เมื่อวานฝนตกหนักแมวจึงนอนอยู่ที่บ้าน",
    ),
}

_PEOPLE = "田中 佐藤 鈴木 高橋 伊藤 渡辺 山本 中村".split()  # noqa: SIM905
_MATTERS = (  # noqa: SIM905
    "屋根の修理 社員旅行 会計ソフト 駐車場の拡張 防災訓練 食堂の改装 採用説明会 倉庫の移転 広告動画 制服の変更 "
    "太陽光発電 顧客調査 配送車両 研修制度 展示会 警備契約 図書購入 空調設備 健康診断 翻訳作業"
).split()
_PAPERS = "見積書 契約書 企画書 報告書 工程表 申請書 図面 名簿".split()  # noqa: SIM905
_DAYS = "月曜日 火曜日 水曜日 木曜日 金曜日".split()  # noqa: SIM905


def japanese_meeting(number):
    chance = random.Random(number)
    chair, owner, other = chance.sample(_PEOPLE, 3)
    matter, second = _MATTERS[number % len(_MATTERS)], chance.choice(_MATTERS)
    paper, day, cost = chance.choice(_PAPERS), chance.choice(_DAYS), chance.randint(12, 900)
    turns = [
        (chair, f"今日の議題は{matter}です。"),
        (other, "はい。"),
        (owner, f"{matter}の費用は{cost}万円になる見込みです。"),
        (other, f"{second}の担当部署からも{matter}への要望が{chance.randint(3, 40)}件届いています。"),
        (chair, f"では{matter}を{cost}万円で実施することに決定します。"),
        (owner, f"私が{day}までに{matter}の{paper}を作成します。"),
    ]
    return {
        "id": f"kaigi-{number:02}",
        "source": "\n".join(f"{who}: {said}" for who, said in turns),
        "summary": f"{matter}を{cost}万円で実施することが決定した。{owner}が{day}までに{matter}の{paper}を作成する。",
    }


def japanese_rows(count=20):
    return [japanese_meeting(n) | {"split": ("train", "test", "train", "dev")[n % 4]} for n in range(count)]
