"""The kinds of mail: what the letters of each share, and where they differ."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.simulate import artwork, texts, words
from mailprint.simulate.canvas import Rect, mm, pick, seeded
from mailprint.simulate.layout import Layout, Where, by_hand, in_type
from mailprint.simulate.lettering import printed, random_typeface
from mailprint.simulate.letters import Drawing, Envelope, InkKind
from mailprint.simulate.profiles import PROFILES, Kind, Profile
from mailprint.simulate.texts import GROUP, Text
from mailprint.simulate.words import Lines

_BUSINESS_SIZES = ((220, 110), (220, 110), (229, 114), (241, 105), (229, 162), (176, 125))
_PRIVATE_SIZES = ((162, 114), (176, 125), (190, 100), (220, 110))
_POSTCARD_SIZES = ((148, 105), (170, 120))
_FLAT_SIZES = ((297, 210), (240, 170), (275, 200))
_BY_HAND = (3, 3)  # play


def _office(layout: Layout) -> Text:
    return texts.fixed(words.address(layout.rng, layout.script))


def _address(layout: Layout, text: Text, window: bool, tells: bool = True, reference: bool = False) -> None:
    """A printed address. Above it may be a bar code that says the same, or a `reference` that tells letters apart."""
    rng, face = layout.rng, layout.typeface(2.8, 4.3)
    slot = (
        layout.window(rng.uniform(88, 100), rng.uniform(38, 45)) if window else layout.place(mm(82), mm(32), "address")
    )
    assert slot, "the address is the first thing that is placed"
    heading, lines = slot._replace(height=mm(7)), slot._replace(top=slot.top + mm(rng.uniform(4.5, 9)), height=mm(24))
    on_label = not window and layout.chance(0.9 if layout.ink_kinds[slot.area].any() else 0.1)
    play = (0.0 if window or not tells else 0.7, 0.2 * tells)
    if on_label:
        play = min(pick(rng, (0.7, 6, 20)), layout.room_around(lines._replace(width=mm(55)))), 1.0
    backing = int(rng.integers(215, 250)) if on_label else None
    draw = in_type(face, mm(rng.uniform(1.5, 4)) * on_label)
    layout.field_at(lines, text, draw, tells=tells, play=play, backing=backing, behind_window=window)
    if reference:
        layout.field_at(
            heading,
            texts.references(rng),
            in_type(face.sized(rng.uniform(2.4, 3.2))),
            play=(0, 0),
            behind_window=window,
        )
    elif not on_label and layout.chance(0.25):
        layout.field_at(
            heading, lambda number: text(number)[-1:], _bars_of, tells=False, play=(0, 0), behind_window=window
        )


def _bars_of(_: Generator, lines: Lines) -> Drawing:
    return artwork.bar_code(seeded(*lines)), InkKind.PRINT


def _postage(layout: Layout) -> None:
    style = layout.rng.random()
    if style < 0.5:
        layout.print(artwork.franking(layout.rng, layout.house_face), "right")
    elif style < 0.8:  # the post's own mark, which many mailings share
        layout.print(artwork.franking(seeded("permit"), random_typeface(seeded("permit"), layout.profile)), "right")
    else:
        layout.stamp()


def _mailing(rng: Generator, profile: Profile, text: Callable[..., Text], window: bool | None = None) -> Layout:
    layout = Layout(rng, profile, pick(rng, _BUSINESS_SIZES))
    _address(layout, text(rng, profile.script), layout.chance(0.3) if window is None else window)
    return _as_a_firms(layout)


def _as_a_firms(layout: Layout) -> Layout:
    _postage(layout)
    layout.sender()
    layout.decorate()
    return layout


def _private(rng: Generator, profile: Profile, dark: bool = False) -> Layout:
    layout = Layout(rng, profile, pick(rng, _PRIVATE_SIZES), int(rng.uniform(55, 135)) if dark else None)
    if not dark and layout.chance(0.3):  # old paper
        layout.cover(artwork.picture(rng, layout.whole.width, layout.whole.height), rng.uniform(0.05, 0.25))
    people = texts.people(rng, profile.script)
    size, largest = pick(rng, (((100, 52), 7.0), ((100, 52), 7.0), ((135, 62), 11.0)))
    layout.field(size, "address", people, by_hand(profile, 4.5, largest), play=_BY_HAND)
    layout.stamp()
    if layout.chance(0.6):
        layout.field((62, 28), "left", texts.people(rng, profile.script), by_hand(profile, 3, 4.5), tells=False)
    if layout.chance(0.3):
        layout.stamp("anywhere")
    if layout.chance(0.25):  # it has been through the post before
        mark = artwork.postmark(rng)
        layout.print_at(mark, Rect(layout.whole.width - mark.shape[1] - mm(20), mm(3), mark.shape[1], len(mark)))
    if layout.chance(0.1):
        layout.print_at(artwork.border(rng, layout.whole.width, layout.whole.height), layout.whole)
    return layout


def _postcard(rng: Generator, profile: Profile) -> Layout:
    size = pick(rng, _POSTCARD_SIZES)
    layout, half, top = Layout(rng, profile, size), mm(size[0] - 76), mm(4)
    slot = Rect(half + mm(5), mm(size[1] - 55), mm(66), mm(44))
    layout.taken += [slot, Rect(0, 0, half, mm(size[1]))]
    layout.field_at(slot, texts.people(rng, profile.script), by_hand(profile, 4, 5.5), play=_BY_HAND)
    if layout.chance(0.5):
        layout.print_at(
            artwork.picture(rng, half - mm(8), mm(35)), Rect(mm(4), top, half - mm(8), mm(35)), InkKind.PICTURE
        )
        top += mm(35)
    message = Rect(mm(3), top, half - mm(6), mm(size[1] - 4) - top)
    layout.field_at(message, texts.fixed(layout.phrases(18, 7)), by_hand(profile, 3.5, 4.5), tells=False)
    cv2.line(layout.sheet, (half, mm(10)), (half, mm(size[1] - 10)), 70, 2)
    for rule in range(1, 5):
        layout.sheet[slot.top + rule * mm(10), slot.area[1]] //= 2
    layout.stamp()
    return layout


def _serial(rng: Generator, profile: Profile) -> Layout:
    """A bill and its reminders."""
    layout = Layout(rng, profile, pick(rng, _BUSINESS_SIZES))
    _address(layout, texts.people(rng, profile.script, GROUP), window=True, reference=True)
    return _as_a_firms(layout)


def _franked(rng: Generator, profile: Profile) -> Layout:
    """The same, but for the date of the franking alone."""
    layout = Layout(rng, profile, pick(rng, _BUSINESS_SIZES))
    _address(layout, texts.people(rng, profile.script, GROUP), layout.chance(0.5))
    _date(layout, "right")
    layout.sender()
    layout.decorate()
    return layout


def _to_an_office(rng: Generator, profile: Profile, window: bool) -> Layout:
    """Firms write through a window, and people in a printed reply envelope."""
    layout = Layout(rng, profile, pick(rng, _BUSINESS_SIZES))
    _address(layout, _office(layout), window, tells=False)
    if window and layout.chance(0.6):
        layout.either(partial(_own_sender, layout, "left", by_pen=0), partial(_sender_in_the_window, layout))
    else:
        _own_sender(layout, "left", by_pen=0 if window else 0.6)
    postages: list[Callable[[Layout], object]] = [Layout.stamp] * 2
    pick(rng, [*postages, _stamped_or_franked, _stamped_or_franked, _postage])(layout)
    return layout


def _sender_in_the_window(layout: Layout) -> None:
    """One small line, close above the address."""
    people, face, address = texts.people(layout.rng, layout.script), layout.typeface(2, 2.8), layout.fields[0].slot
    slot = address._replace(top=address.top - mm(4), height=mm(4))
    layout.field_at(slot, lambda number: (", ".join(people(number)),), in_type(face), play=(0, 0), behind_window=True)


def _stamped_or_franked(layout: Layout) -> None:
    def frank() -> None:
        slot, face = layout.fields[-1].slot, layout.house_face
        layout.field_at(slot, texts.fixed(), lambda rng, _: (artwork.franking(rng, face), InkKind.PRINT), tells=False)

    layout.either(layout.stamp, frank)


def _bare_reply(rng: Generator, profile: Profile) -> Layout:
    """With no sender: only which stamp it has, and how that is stuck on, can tell it from the next."""
    layout = Layout(rng, profile, pick(rng, _BUSINESS_SIZES))
    _address(layout, _office(layout), window=False, tells=False)
    layout.stamp(tells=True)
    if layout.chance(0.5):
        layout.decorate()
    return layout


def _form(rng: Generator, profile: Profile) -> Layout:
    """A reply card on which people tick boxes."""
    layout = Layout(rng, profile, pick(rng, ((229, 162), (220, 110), (210, 148))))
    _address(layout, _office(layout), window=False, tells=False)
    if not _boxes(layout):
        _own_sender(layout, "left", by_pen=1)
    layout.print(artwork.franking(rng, layout.house_face), "right")
    layout.decorate()
    return layout


def _printed_all_over(layout: Layout) -> None:
    layout.cover(artwork.picture(layout.rng, layout.whole.width, layout.whole.height), layout.rng.uniform(0.6, 0.95))


def _advertising(layout: Layout) -> None:
    rng = layout.rng
    put = layout.scatter if layout.chance(0.6) else layout.print
    for _ in range(layout.whole.height // mm(50)):
        panel = np.pad(printed(layout.phrases(int(rng.integers(3, 7)), 4), layout.typeface(2.8, 4.2)), mm(2))
        put(panel, paper=int(pick(rng, (235, 235, 60))))
    for _ in range(layout.whole.height // mm(40)):
        put(printed(layout.phrases(1, int(rng.integers(1, 4))), layout.typeface(6, 16)))


def _advert(rng: Generator, profile: Profile, wrapped: bool) -> Layout:
    layout = Layout(rng, profile, pick(rng, _FLAT_SIZES if wrapped else ((229, 152), (210, 148), (235, 125))))
    _printed_all_over(layout)
    layout.wrapped = wrapped
    _address(layout, pick(rng, (texts.people, texts.people, texts.households))(rng, profile.script), window=False)
    _advertising(layout)
    return layout


def _date(layout: Layout, where: Where) -> bool:
    text = texts.dates(layout.rng, layout.phrases(int(layout.rng.integers(0, 3)), 1))
    return bool(layout.field((38, 20), where, text, in_type(layout.typeface(2.6, 4)), play=(1.5, 0.5)))


def _own_sender(layout: Layout, where: Where, by_pen: float = 0.4) -> bool:
    profile, faces = layout.profile, [layout.typeface(2.3, 3.3) for _ in range(3)]

    def draw(rng: Generator, lines: Lines) -> Drawing:
        if rng.random() < by_pen:
            return by_hand(profile, 3.5, 6)(rng, lines[:3])
        return in_type(pick(rng, faces))(rng, lines if rng.random() < 0.6 else (", ".join(lines),))

    return bool(layout.field((72, 30), where, texts.people(layout.rng, layout.script), draw, play=(3, 0.5)))


def _boxes(layout: Layout, _where: Where = "anywhere") -> bool:
    rows, pitch, side = 8, mm(layout.rng.uniform(6.5, 8)), mm(layout.rng.uniform(3, 5))
    if not (place := layout.place(mm(50), rows * pitch, "anywhere")):
        return False
    face, offset = layout.typeface(2.6, 3.6), int(layout.rng.integers(255))
    for row, question in enumerate(layout.phrases(rows, 2)):
        line = np.pad(printed([question], face)[:, : mm(40)], ((0, mm(3)), (side + mm(3), 0)))
        cv2.rectangle(line, (2, 2), (side, side), 255, 2)
        layout.print_at(line, Rect(place.left, place.top + row * pitch, line.shape[1], len(line)))

    def draw(rng: Generator, ticked: Lines) -> Drawing:
        mask = np.zeros((rows * pitch, side + 4), np.uint8)
        for row in map(int, ticked):
            mask[row * pitch : row * pitch + side + 4] = artwork.tick(rng, side + 4, side + 4)
        return mask, InkKind.HANDWRITING

    def text(number: int) -> Lines:
        pattern = (offset + 37 * number) % 255 + 1
        return tuple(str(row) for row in range(rows) if pattern >> row & 1)

    layout.field_at(place._replace(width=side + 4), text, draw, play=(0.3, 0))
    return True


def _own_reference(layout: Layout, where: Where) -> bool:
    return bool(layout.field((50, 8), where, texts.references(layout.rng), in_type(layout.typeface(2.4, 4.5))))


def _own_code(layout: Layout, where: Where) -> bool:
    module, is_matrix = int(layout.rng.integers(3, 6)), layout.chance(0.6)

    def draw(rng: Generator, _: Lines) -> Drawing:
        return artwork.matrix_code(rng, module) if is_matrix else artwork.bar_code(rng), InkKind.PRINT

    return bool(layout.field((14, 14) if is_matrix else (58, 5), where, texts.fixed(), draw))


def _own_name(layout: Layout, where: Where) -> bool:
    """A greeting in a headline, in large type or as a signature."""
    rng, style = layout.rng, layout.rng.random()
    if style < 0.3:
        return bool(
            layout.field((70, 22), where, texts.names(rng, layout.script), by_hand(layout.profile, 5, 8), play=_BY_HAND)
        )
    if style < 0.7:
        greeting = texts.names(rng, layout.script, words.word(rng, layout.script) + " ")
        return bool(layout.field((95, 13), where, greeting, in_type(layout.typeface(4, 8))))
    count, face = int(rng.integers(10**3)), layout.typeface(14, 28)
    large = in_type(face, 0)

    def draw(own: Generator, lines: Lines) -> Drawing:
        return cv2.dilate(large(own, lines)[0], np.ones((mm(face.size / 14),) * 2, np.uint8)), InkKind.PRINT

    return bool(layout.field((2.2 * face.size, 1.4 * face.size), where, lambda n: (f"{(count + n) % 997:03}",), draw))


def _own_picture(layout: Layout, where: Where) -> bool:
    width, height = layout.rng.uniform(25, 60, 2)

    def draw(rng: Generator, _: Lines) -> Drawing:
        return artwork.picture(rng, mm(width), mm(height)), InkKind.PICTURE

    return bool(layout.field((width, height), where, texts.fixed(), draw, backing=240))


def _own_stamp(layout: Layout, _where: Where) -> bool:
    fields = len(layout.fields)
    layout.stamp(tells=True)
    return len(layout.fields) > fields


_OWN_PARTS = (
    _date,
    _own_sender,
    _own_sender,
    _own_reference,
    _own_code,
    _own_name,
    _own_name,
    _own_picture,
    _own_stamp,
    _boxes,
)


def _any_paper(rng: Generator, profile: Profile) -> Layout:
    size = pick(
        rng, (*_BUSINESS_SIZES, *_PRIVATE_SIZES, (160, 160), (int(rng.uniform(150, 260)), int(rng.uniform(100, 170))))
    )
    layout, style = Layout(rng, profile, size), rng.random()
    whole = layout.whole
    if style < 0.12:
        layout.sheet[:] = rng.uniform(45, 140)
    elif style < 0.2:
        layout.sheet[int(rng.uniform(0, 0.45) * whole.height) :, int(pick(rng, (0, 0.3)) * whole.width) :] = (
            rng.uniform(45, 90)
        )
    elif style < 0.3:
        layout.cover(artwork.tint(rng, whole.width, whole.height), rng.uniform(0.08, 0.35))
        layout.ink_kinds[:] = InkKind.PRINT
    elif style < 0.38:
        _printed_all_over(layout)
    elif style < 0.45:
        layout.print_at(artwork.border(rng, whole.width, whole.height), whole)
    return layout


def _random(rng: Generator, profile: Profile) -> Layout:
    """Any paper, with any print, of which any part may be what differs."""
    layout, script = _any_paper(rng, profile), profile.script
    address_tells = layout.chance(0.55)
    text = pick(rng, (texts.people, texts.people, texts.houses, texts.households))(rng, script)
    if not address_tells:
        text = pick(rng, (_office(layout), texts.people(rng, script, GROUP)))
    _address(layout, text, layout.chance(0.3), tells=address_tells)
    wanted = int(layout.chance(0.2)) + (not address_tells)
    parts = iter(rng.permutation(len(_OWN_PARTS)))

    def add_a_part() -> bool:
        return any(_OWN_PARTS[part](layout, pick(rng, ("left", "right", "anywhere", "anywhere"))) for part in parts)

    for _ in range(wanted):
        if layout.chance(0.2):
            layout.either(add_a_part, add_a_part)
        else:
            add_a_part()
    for chance, decoration in ((0.8, _postage), (0.7, Layout.sender), (0.7, Layout.decorate), (0.15, _advertising)):
        if layout.chance(chance):
            decoration(layout)
    if layout.chance(0.25):  # print that looks like an address, and is not
        layout.print(printed(layout.phrases(3, 3), layout.typeface(3, 4.5)))
    return layout


def _proof(rng: Generator, profile: Profile) -> Layout:
    """Small print all over, with misprints in most lines: many of the smallest differences at once."""
    layout = _any_paper(rng, profile) if rng.random() < 0.3 else Layout(rng, profile, (176, 125))
    window = layout.chance(0.3)
    for column in range(mm(6), layout.whole.width - mm(55), mm(55)):
        for row in range(mm(6), layout.whole.height - mm(30), mm(36)):
            face = random_typeface(rng, profile).sized(rng.uniform(2.3, 4.4))
            text, draw = texts.misprints(rng, profile.script, 4), in_type(face)
            layout.field_at(
                Rect(column, row, mm(48), mm(26)),
                text,
                draw,
                behind_window=window,
                tells=not layout.fields or layout.chance(0.3),
            )
    return layout


_DESIGNS: Mapping[Kind, Callable[[Generator, Profile], Layout]] = {
    "handwritten": _private,
    "card": partial(_private, dark=True),
    "postcard": _postcard,
    "business": partial(_mailing, text=texts.people, window=False),
    "bulk": partial(_mailing, text=texts.people, window=False),
    "window": partial(_mailing, text=texts.people, window=True),
    "every_house": partial(_mailing, text=texts.houses),
    "household": partial(_mailing, text=texts.households),
    "serial": _serial,
    "franked": _franked,
    "inbound": partial(_to_an_office, window=True),
    "reply": partial(_to_an_office, window=False),
    "bare_reply": _bare_reply,
    "form": _form,
    "advert": partial(_advert, wrapped=False),
    "magazine": partial(_advert, wrapped=True),
    "random": _random,
    "proof": _proof,
}


@lru_cache(maxsize=64)
def envelope(kind: Kind = "bulk", seed: int | str = 0, profile: Profile = PROFILES["standard"]) -> Envelope:
    """The same arguments give the same envelope, whose letters are a mailing."""
    return _DESIGNS[kind](seeded("envelope", kind, seed), profile).envelope(f"{kind} {seed}")
