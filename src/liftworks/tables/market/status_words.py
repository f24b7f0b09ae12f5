"""What a header says of its column, and what a cell then says of its row."""

import re
import unicodedata
from typing import Literal

from liftworks.tables.cells.labels import FLAGS

# Of a line's verdicts, the greatest counts. A failed line never was a sale, an undone one was, and a refund is money
# paid back: a REFUND_OF only for its own order's number, since under `status` the word may describe that order.
SALE, UNKNOWN, REFUND_OF, REFUND, UNDONE, FAILED = range(6)
# The log's own status; another of the order or its payment; one of something else; the kind of row, or of
# conversion; a column that speaks against a sale, or for it; a rate; and the rest.
Role = Literal["status", "detail", "aside", "type", "event", "against", "for", "rate", "other"]

_WORDS = {
    SALE: (
        r"(?:order |payment )?(?:paid|completed?|delivered|(?:un)?shipped|shipping|(?:un)?fulfill?ed|captured|settled"
        r"|succeeded|success(?:ful)?|approved|accepted|confirmed|processing|processed|closed|done|finished|ok|invoiced"
        r"|authori[sz]ed|dispatched|picked up|collected|in transit|out for delivery|preparing|ready|placed)"
        r"|partial(?:ly \w+)?|shipped (?:delivered to buyer|picked up|out for delivery)|sales?|sold|order|purchase"
        r"|payment|invoice|charge|receipt|item|product|regular|standard|normal|delivery|pick ?up|take ?(?:out|away)"
        r"|dine in|online|in ?store|cash|(?:credit |debit )?card|abgeschlossen|bezahlt|pagado|completado|paye|交易成功"
    ),
    FAILED: (
        r"(?:payment |card )?(?:failed|declined|denied|rejected|expired)|unpaid|not paid|(?:pending|awaiting) payment"
        r"|abandoned|incomplete|(?:\w+ )?draft|trash|requires (?:payment method|action|confirmation)"
    ),
    UNDONE: (
        r"(?:(?:customer|merchant|store|restaurant|order) )?cancell?ed(?: .*)?|cancel|void(?:ed)?|(?:fully )?refunded"
        r"|returned|deleted|fraud(?:ulent)?|reversed|storniert|annulee?|cancelad[oa]"
    ),
    REFUND: r"(?:partial |sales )?(?:refund|return)|credit (?:note|memo)|charge ?back|reversal|cancell?ation",
}
_EITHER_WAY = ("closed", "unfulfilled")  # a sale in one system, and a refund or a cancellation in another
SUSPICIOUS = (  # under any header
    r"(?i)\s*(?:cancell?(?:ed|ation)?|(?:\w+_)?refund(?:ed|s)?|void(?:ed)?|return(?:ed|s)?|charge ?back|failed|declined"
    r"|unpaid|pending(?:[ _]payment)?|(?-i:draft)|credit[ _](?:note|memo)|(?:daily |grand |sub-?)?total"
    r"|storn\w+|retoure|gutschrift|(?:rück)?erstatt\w+|cancelad[oa]|anulad[oa]|devoluci[oó]n|reembols\w+"
    r"|annul[eéa]\w*|rembours\w+|avoir|rimborso|退款|退货|已?取消|返品|возврат)\s*"
)
_NO_DATE = r"\b(?:000[01]|1753|1899|1900|1969|1970|9999)[-/.]\d\d?[-/.]|[-/.]\d\d?[-/.](?:1899|1900|1970)\b"

_FILLER = r"\b(?:is|was|has|order|item|line|transaction|flag|at|on|date|time|utc|yes|no|y|n)\b"
RETURNS = (  # of goods, so that whole numbers may be counts
    r"return(?!ing|able)(?:s|ed)?|retour(?:en?|s)?|devol(?:ucion|ucao)?|devuelto|\bres[oi]\b|退货|返品|возврат[аы]?"
)
REFUNDS = (
    rf"{RETURNS}|refund(?!able)(?:s|ed)?|\bcredit(?:ed| ?note| ?memo)|(?:money|paid) ?back|gutschrift|ruckzahlung"
    r"|(?:ruck)?erstatt(?:et|ungs?)?|reembols(?:o|ado)?|estorno|rembours(?:e|ement)?|\bavoir|rimbors[oi]?|terugbetaling"
    r"|退款|返金"
)
_AGAINST = rf"{REFUNDS}|\b(?:void|cancel|delet|fraud|charge ?back|disput|revers|storn|annul)|取消"
_AGAINST += r"|^(?:is )?test(?: order| mode)?$"
_FLAG_AGAINST = r"void(?:ed)?|cancell?(?:ed|ation)?|deleted|refunded|returned|storniert"
PAID = (
    r"(?:amount )?(?:paid|captured|completed|success|successful|valid|bezahlt)(?: amount)?|.*(?:付款|支付)(?:时间|金额)"
)
_STATUS = r"status|\b(?:estado|situacao|statut|stato|zustand|outcome|result)\b|(?:order|payment) state|状态|статус"
_OF_OTHERS = (
    r"marital|customer|member|loyalty|employ|account|tax|subscri|marketing|mail|stock|review|risk|cliente|cvc|avs"
)
_OF_THE_ORDER = r"order|pay(?!out)|financ|transac|item|line|fulfil|ship|deliver|pedido|pago|commande|bestell"
_TYPE = r"(?:(?:transaction|event|record|entry|doc|document|order|line|row|invoice|sale|txn) ?)?(?:type|kind)"
_TYPE += r"|typ|tipo|belegart|event|action|operation|类型|交易类型"
_RATE, _OTHER_RATES = r"\b(?:rate|fx|pct|percent|percentage)\b|%", r"tax|vat|gst|commission|margin|tip|fee|conversion r"


def plain_words(text: str) -> str:
    """`Order_Status` and `orderStatus` as `order status`, without accents."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", re.sub("(?<=[a-z])(?=[A-Z])", " ", text)))
    return " ".join(re.findall(r"[^\W_]+|%", text.casefold().removeprefix("wc-")))


def bare(header: str) -> str:
    words = re.sub(r"\bpayments? (?=date|time)", "paid ", plain_words(header))
    return " ".join(re.sub(_FILLER, "", words).split())


def role_of(header: str) -> Role:
    words = plain_words(header)
    if re.search(_AGAINST, words):
        return "against"
    if re.fullmatch(PAID, bare(header)):
        return "for"
    if re.search(_STATUS, words) and not re.search(_OF_OTHERS, words):
        return "detail" if re.search(_OF_THE_ORDER, words) or " " not in words else "aside"
    if re.fullmatch(_TYPE, words):
        return "type"
    return "rate" if re.search(_RATE, words) and not re.search(_OTHER_RATES, words) else "other"


def verdict_on(value: str, role: Role, header: str, are_flags: bool) -> int:
    """`header` is `bare`. `are_flags` says that the whole column is yes or no, and so 1 is no amount."""
    is_zero, flag, words = re.fullmatch(r"\W*0[0.,]*\W*", value), FLAGS.get(value.lower()), plain_words(value)
    if role == "other":
        return UNKNOWN if re.fullmatch(SUSPICIOUS, value) else SALE
    if role == "rate":
        return SALE if is_zero or (re.fullmatch(r"1(?:[.,]0*)?", value) and "disc" not in header) else UNKNOWN
    if role == "against":
        if is_zero or flag == 0 or re.match(r"(?:no|not) ", words) or re.search(_NO_DATE, value):
            return SALE
        # A dated refund may be of a part.
        is_plain = are_flags or (re.match(r"\d+[-/.]\d+[-/.]\d", value) and not header.startswith("re"))
        return UNDONE if is_plain and re.fullmatch(_FLAG_AGAINST, header) else UNKNOWN
    if role == "for" and (flag is not None or re.search(r"\d", value)):
        is_missing = is_zero or flag == 0 or re.search(_NO_DATE, value)
        return SALE if not is_missing else FAILED if are_flags else UNKNOWN
    verdict = next((each for each in (REFUND, FAILED, UNDONE, SALE) if re.fullmatch(_WORDS[each], words)), UNKNOWN)
    if (role == "aside" and verdict != SALE) or (role == "status" and words in _EITHER_WAY):
        return UNKNOWN
    return REFUND_OF if verdict == REFUND and role not in ("type", "event") else verdict
