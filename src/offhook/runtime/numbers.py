"""Reads phone numbers as people type them into E.164, and writes them for reading.

phonenumbers is imported where it is used, so that settings with no number are read without it.
"""

from offhook.errors import InputError


def parse_number(typed: str, region: str | None = None) -> str:
    """Read "+1 (463) 555-0100". A number with no country code is read only if `region` is given."""
    import phonenumbers
    from phonenumbers import NumberParseException, PhoneNumberFormat, ValidationResult

    region = region and parse_region(region)
    try:
        number = phonenumbers.parse(typed, region)
    except NumberParseException as error:
        if error.error_type == NumberParseException.INVALID_COUNTRY_CODE and "+" not in typed:
            raise InputError(
                f'"{typed}" has no country code. Start it with one, as in "+1 463 555 0100", '
                'or put a line such as region = "US" at the top of the settings file.'
            ) from None
        raise InputError(f'"{typed}" is not a phone number like "+1 463 555 0100".') from None
    if number.extension:
        raise InputError(f'"{typed}" has an extension. Give the number without it.')
    if any(map(str.isalpha, typed.removeprefix("tel:"))):  # they would be dropped, or dialled
        raise InputError(f'"{typed}" has letters in it. Write the number in digits.')
    if phonenumbers.is_possible_number_with_reason(number) != ValidationResult.IS_POSSIBLE:
        raise InputError(
            f'"{typed}" has the wrong number of digits for country code +{number.country_code}.'
        )
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)


def written_number(number: str) -> str:
    """A number spaced for reading, as in "+1 463-555-0100". Anything else stays as it is."""
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number)
    except phonenumbers.NumberParseException:
        return number
    if phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164) != number:
        return number
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.INTERNATIONAL)


def region_of(number: str) -> str | None:
    """The region whose dialling habits hold at an E.164 number. None if it is in no country."""
    import phonenumbers

    region = phonenumbers.region_code_for_country_code(phonenumbers.parse(number).country_code or 0)
    return region if region in phonenumbers.SUPPORTED_REGIONS else None


def parse_region(typed: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    if typed.upper() not in SUPPORTED_REGIONS:
        raise InputError(f'"{typed}" is not a two-letter country code such as "US", "GB" or "DE".')
    return typed.upper()
