"""Consent under the headers and in the words that real exports use, and the platforms' own list templates."""

from hashlib import sha256

import phonenumbers
import pytest

from liftworks.errors import InputError
from liftworks.jobs import masking
from liftworks.jobs.language.program import Selection
from liftworks.tables.clicks import read_users
from liftworks.tables.digest import fold
from liftworks.tables.ids import read_ids
from liftworks.tables.user_ids import phones

AGREES = [
    *("permission_to_contact", "GDPRConsent", "consent_given", "email_marketing_consent_status"),
    *("consent", "gdpr_consent", "GDPR Consent (Y/N)", "MarketingConsent", "Accepts Marketing"),
    *("Accepts Email Marketing", "buyer_accepts_marketing", "Ad User Data", "Ad Personalization"),
    *("adPersonalization", "ad_storage", "Opt-In", "email_optin", "opted_in_to_ads", "allow_tracking"),
    *("can_contact", "ok_to_email", "Marketing Permission", "marketing_allowed", "contactable", "Einwilligung"),
    *("Werbeeinwilligung", "consentement", "Consentimiento"),
]
REFUSES = [
    *("never_contact", "Do Not Sell or Share My Personal Information"),
    *("opt_out", "Opted Out", "HasOptedOutOfEmail", "email_optout", "Unsubscribed", "is_unsubscribed"),
    *("do_not_sell", "DoNotContact", "Do Not Track", "DNC", "suppressed", "no_marketing", "limit_ad_tracking"),
    *("consent_withdrawn", "no_consent", "Marketing (opt out)", "Widerspruch", "Désabonné"),
]
UNCLEAR = [
    *(
        "Einwilligung widerrufen",
        "Consentement retiré",
        "cannot_contact",
        "can't contact",
        "didn't consent",
        "noconsent",
    ),
    *("consent_removed", "ad_personalization_disabled", "keine Einwilligung", "sin consentimiento", "不同意"),
    *(
        "kein Widerspruch",
        "opt_out_cancelled",
        "marketing_refused",
        "newsletter_subscribed",
        "Marketing contact status",
    ),
    *("ShouldForget", "limited_data_use", "Email subscription status", "receive_marketing", "Marketing Emails"),
    *("ads_disabled", "exclude_from_marketing", "non_personalized_ads", "Keine Werbung", "Ne pas contacter"),
    *("promo_accepted", "no_ads_seen", "Personalised Advertising", "Werbeverbot"),
    *("marketing", "Email Marketing", "newsletter", "subscribed", "is_subscriber", "gdpr", "ccpa_flag"),
    *("us_privacy", "tc_string", "consent_date", "opt_out_date", "not_opted_out", "opt_in_or_opt_out"),
    *("Accepts SMS Marketing", "legal_basis", "blacklisted"),
]
FEATURES = [
    *("adopting_pet", "no_of_emails", "emails_opened", "contact_count", "offers_seen", "status", "ad_status"),
    *("age", "marketing_channel", "marketing_spend", "optional_extras", "ad_id", "ad_format", "content"),
    *("no_of_orders", "can_ski", "donor", "tracking_number", "subscription_months", "C14", "site_category"),
]


def digests_of(*normal_forms):
    return fold(b"".join(sha256(text.encode()).digest() for text in normal_forms)).tolist()


@pytest.fixture
def usable(save):
    def usable(*lines, **options):
        ids = read_ids(save("\n".join(lines).encode(), "ids.csv"), **options)
        return [digest for batch in ids for digest in batch.tolist()]

    return usable


def test_a_column_that_may_record_consent_is_honoured_or_asked_about_and_is_never_a_feature(save, usable, tmp_path):
    def lines(header):
        return f"email,{header},spend", "a@example.com,yes,1", "b@example.com,no,2"

    for header in AGREES + REFUSES:
        assert usable(*lines(header)) == digests_of("a@example.com" if header in AGREES else "b@example.com"), header
        users = read_users(save("\n".join(lines(header)).encode(), "users.csv"), tmp_path)
        assert (users.features.headers, users.matchable.tolist()) == (["spend"], [header in AGREES, header in REFUSES])
    for header in UNCLEAR:
        with pytest.raises(InputError, match=f"{header!r} may record consent or refusal. Head it 'consent'"):
            usable(*lines(header))
    for header in FEATURES:
        assert len(usable(*lines(header))) == 2, header


@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [
        ("consent", "GRANTED", "DENIED"),
        ("Ad User Data", "CONSENT_STATUS_GRANTED", "UNSPECIFIED"),
        ("Email Marketing Consent", "subscribed", "not_subscribed"),
        ("opt_out", "opted in", "Opted-out"),
        ("opt_out", "", "TRUE"),
    ],
)
def test_consent_in_words(usable, header, yes, no):
    assert usable(f"email,{header}", f"a@example.com,{yes}", f"b@example.com,{no}") == digests_of("a@example.com")


def test_a_pending_opt_out_is_asked_about(usable):
    with pytest.raises(InputError, match="row 2, column 'opt_out': the cell is neither yes nor no"):
        usable("email,opt_out", "a@example.com,pending", "b@example.com,no")


def test_both_of_googles_fields_count(usable):
    rows = "a@example.com,GRANTED,DENIED", "b@example.com,GRANTED,GRANTED", "c@example.com,DENIED,GRANTED"
    assert usable("Email,Ad User Data,Ad Personalization", *rows) == digests_of("b@example.com")


@pytest.mark.parametrize("cells", [("active", "Unsubscribed"), ("granted", "denied"), ("vip", "do not contact")])
def test_cells_that_tell_of_a_refusal_stop_the_run_even_in_a_column_that_is_not_selected(save, tmp_path, cells):
    file = save(f"email,status,age\na@example.com,{cells[0]},1\nb@example.com,{cells[1]},2\n".encode(), "users.csv")
    narrow = masking.masked_view(file, Selection(party="acme", table="users", columns=("email", "age")), tmp_path)
    for path in (file, narrow):
        for read in (lambda path: list(read_ids(path)), lambda path: read_users(path, tmp_path)):
            with pytest.raises(InputError, match="row 3: the column 'status' says"):
                read(path)
        assert sum(map(len, read_ids(path, blocks=True))) == 2


def test_a_denied_loan_is_no_refusal_and_a_list_that_blocks_keeps_everyone(usable):
    assert len(usable("email,loan", "a@example.com,approved", "b@example.com,denied")) == 2
    assert len(usable("email,opt_out,newsletter", "a@example.com,1,0", "b@example.com,0,0", blocks=True)) == 2


def test_every_address_in_googles_template_counts_and_a_refusal_covers_them_all(usable):
    header = "Email,First Name,Last Name,Country,Zip,Email,Zip,Phone,Phone,consent"
    rows = (
        "Ana@Example.com,Ana,Roe,US,94000,ana@example.org,,+14155550101,,yes",
        ",Ben,Poe,US,94000,ben@example.com,,,+14155550102,yes",
        "cy@example.com,Cy,Doe,US,94000,cy@example.org,,,,no",
        "cy@example.org,Cy,Doe,US,94000,,,,,yes",
    )
    assert usable(header, *rows) == digests_of("ana@example.com", "ben@example.com", "ana@example.org")
    assert usable(header, *rows, prefer="phone") == digests_of("+14155550101", "+14155550102")


def test_metas_template_is_read_by_what_is_filled_and_not_by_metas_own_ids(usable):
    header = "email,email,email,phone,phone,phone,madid,fn,ln,zip,ct,st,country,dob,doby,gen,age,uid,value"
    rest = ",,Ana,Roe,94000,Town,CA,US,10/21/68,1968,F,48,1234567890,20.1"
    assert usable(header, "a@example.com,b@example.com,,1-(415)-555-0101,," + rest) == digests_of(
        "a@example.com", "b@example.com"
    )
    assert usable(header, ",,,1-(415)-555-0101,," + rest) == digests_of("+14155550101")


def test_by_default_addresses_and_numbers_are_normalised_and_other_ids_are_not(usable):
    assert usable("id", " Jo.Ann+x@Gmail.COM", "Jo <b@example.com>") == digests_of(
        "jo.ann+x@gmail.com", "b@example.com"
    )
    assert usable("phone", "+1 (415) 555-0123", "004915123456789") == digests_of("+14155550123", "+4915123456789")
    plain = "AbC", "abc", "a@B", "14155550123", "X1", "X2"
    assert usable("id", *plain) == digests_of(*plain)
    assert usable("email", "0" * 31 + "a", "0" * 31 + "b") == digests_of("0" * 31 + "a", "0" * 31 + "b")


def test_decimals_are_no_ids(usable):
    with pytest.raises(InputError, match="'i_d' holds decimals"):
        usable("n,torque,i_d", "1,0.3,-0.5", "2,1.2,1.25")


def test_a_mobile_number_reads_alike_in_its_region_with_or_without_its_plus():
    assert phones.e164("4915123456789", "DE") == "+4915123456789"
    assert phones.e164("447400123456", "DE") == "+447400123456"
    assert phones.e164("04921 123456", "DE") == "+494921123456"
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        if example := phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE):
            number = phonenumbers.format_number(example, phonenumbers.PhoneNumberFormat.E164)
            national = phonenumbers.national_significant_number(example)
            assert {phones.e164(each, region) for each in (number, number[1:], national)} == {number}, region
