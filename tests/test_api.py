import hastcw


def test_every_public_name_leads_to_the_thing_of_that_name():
    assert [getattr(hastcw, name).__name__.removeprefix("hastcw.") for name in hastcw.__all__] == hastcw.__all__
