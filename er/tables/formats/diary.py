"""A diary: headings date the notes under them. A note may have a bullet, and go on over several lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby, pairwise

import polars as pl

from er.fields.date.calendar import NO_YEAR, month_names, months_for
from er.fields.locales import cldr, lexicon_by_key, pattern, phrases
from er.fields.text import phrase_key, plain, word_key
from er.tables.document import Document
from er.tables.formats.log import Log, Note, dates_in, described, log_table

_RULE = re.compile(r"(?:[-=_*~#+─━═—–] ?){3,}|==|--|```\w*")
_HASHES = re.compile(r"#{1,6}(?= )")
# A sign that touches a number belongs to it, and so does a plus before one. An empty box says that it is still to do.
_BULLET = re.compile(
    r"(?:[•◦▪‣●○·・►→]\s*|[-–—*>]\s+|[-–—](?=[^\W\d]{4})|\+\s+(?!\W?\d)|\d{1,2}\)\s+)?(?:(?:\[[xX✓✔]\]|[☑☒✓✔✅]\ufe0f?)\s*)?"
)
_NUMBERING = re.compile(r"(\d{1,3})\.\s+")
_EMPTY_BOX = re.compile(r"\[ ?\]|☐")
_DECORATION = " \t#*_=~-:[]【】<>"
_AFTER_DATE = re.compile(r"(?<!\d):|:(?!\d)|\s[-–—|]\s|\t|：|(?<=\S)\*\*\s|\]\s|\s(?=\()")
_LABEL = re.compile(rf"(?i)^{pattern('logs.date_labels')} ?: *")
_DAY = re.compile(
    rf"(?i)(?:{pattern('relative.before_day')} )?([0-9]{{1,2}}) ?"
    rf"(\.|[-:]?{pattern('dates.ordinal_endings', 'dates.lone_day_marks')}|°)?"
)
_FIGURES = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{1,2}/[0-9]{1,2}|[0-9]{1,2}\.[0-9]{1,2}\.")
_YEAR = re.compile(r"(?<![\d.,])(?:199|20[0-4])[0-9](?![.,]?\d)")
_MONTH_IN_FIGURES = re.compile(
    rf"[-/.](1[0-2]|0?[1-9])|(1[0-2]|0?[1-9])[-/]|{pattern('dates.year_marks')}? ?(1[0-2]|0?[1-9]) ?"
    rf"{pattern('dates.month_marks')}|{pattern('dates.before_month_number')} (1[0-2]|0?[1-9])\D*"
)
_LONGEST_HEADING = 60
_LONGEST_PREFACE = 5
_FEWEST_BARE_DAYS = 5
# The start of a file shows whether it is a diary, so a long list of notes is not searched for headings.
_LINES_JUDGED = 300
_HALF_YEAR = timedelta(183)
_WEEKDAYS = {name: (day, False) for name, day in lexicon_by_key("dates.short_weekdays", int).items()} | {
    name: (day, bool(is_full)) for name, (day, is_full, _) in cldr("weekdays").items()
}


@dataclass(frozen=True)
class _When:
    """What a heading says. With no part at all, it is a date that cannot be read."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    may_swap: bool = False
    is_doubtful: bool = False
    """Whether it could as well be a note, as "Sam 20" (a French Saturday), "April" or "12" could."""

    @property
    def names_day(self) -> bool:
        return self.day is not None or self.weekday is not None


@dataclass
class _Line:
    number: int
    indent: int
    text: str
    """As written, without its bullet or the marks of a Markdown heading."""
    has_bullet: bool
    level: int
    """That of a Markdown or underlined heading, else 0."""
    follows_gap: bool
    when: _When | None = None
    rest: str = ""
    """The note that follows `when` on the line."""


def read(document: Document) -> Log | None:
    """None unless headings date the text's lines."""
    lines, ruled = _lines(document.lines[:_LINES_JUDGED])
    if not _is_diary(lines):
        return None
    if len(document.lines) > _LINES_JUDGED:
        lines, ruled = _lines(document.lines)
    notes = _notes(lines, _dates(lines))
    undated = [note for note in notes if not note.date and not note.set_aside]
    remarks = [f"no heading gives the day of {described(undated)}."] if undated else []
    return log_table(document, notes + ruled, remarks)


def _lines(written_lines: list[str]) -> tuple[list[_Line], list[Note]]:
    """The lines that say something, with their headings found; and the ruled ones."""
    lines: list[_Line] = []
    ruled, follows_gap = [], True
    for number, written in enumerate(written_lines, 1):
        text = written.strip()
        if text and _RULE.fullmatch(text):
            ruled.append(Note(number, text, set_aside="a ruled line"))
            if not follows_gap and not lines[-1].has_bullet and lines[-1].follows_gap:
                lines[-1].level = lines[-1].level or (1 if text[0] == "=" else 2)
        elif text:
            hashes = _HASHES.match(text)
            mark = hashes or _BULLET.match(text)
            start = mark.end() if mark else 0
            indent = len(written[: len(written) - len(written.lstrip())].expandtabs(4))
            has_bullet = not hashes and bool(start or _EMPTY_BOX.match(text))
            lines.append(_Line(number, indent, text[start:].strip(), has_bullet, start * bool(hashes), follows_gap))
        follows_gap = not lines or lines[-1].number < number
    _find_numbered_lists(lines)
    _find_headings(lines)
    _drop_implausible(lines)
    return lines, ruled


def _find_numbered_lists(lines: list[_Line]) -> None:
    """Numbers that count up from "1." without a gap are bullets. Others may be days."""
    outer = (
        line
        for line, above in zip(lines, [None, *lines], strict=False)
        if not above or line.indent <= above.indent or _NUMBERING.match(line.text)
    )
    for is_numbered, run in groupby(
        ((line, _NUMBERING.match(line.text)) for line in outer), lambda each: bool(each[1])
    ):
        items = [(line, found) for line, found in run if found] if is_numbered else []
        has_months = any(
            phrase_key(line.text[found.end() :].partition(" ")[0]) in month_names() for line, found in items[:1]
        )
        if len(items) > 1 and not has_months and all(int(found[1]) == at for at, (_, found) in enumerate(items, 1)):
            for line, found in items:
                line.text, line.has_bullet = line.text[found.end() :], True


def _find_headings(lines: list[_Line]) -> None:
    """Give `when` to the lines that are a date, or start with one."""
    _read_whens(lines, [[(line.text, "")] for line in lines])
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        # In an outline the dates have bullets too, and their notes are indented.
        if line.has_bullet and not (following and following.indent > line.indent):
            line.when = None
    _drop_doubtful(lines)
    _find_titles(lines)
    has_day_headings = any(line.when and line.when.names_day for line in lines)
    has_months = any(line.when and line.when.month for line in lines)
    others = [line for line in lines if not line.when]
    if not (has_day_headings or has_months or any(_starts_with_weekday(line.text) for line in others[:2])):
        return
    _read_whens(others, [list(_splits(line.text, is_loose=not has_day_headings)) for line in others])
    dated = [(line, line.when) for line in others if line.when]
    days = [when.day or 0 for _, when in dated]
    # "2 coffees" and "2nd coat" start with a day only if most lines of the diary do.
    is_habit = not has_day_headings and 2 * len(dated) > sum(not line.indent for line in others) and len(set(days)) > 1
    if all(re.match(r"[1-9]\d? +[^\W\d]", line.text) and not when.month for line, when in dated):
        months = sum(line.when is not None for line in lines) - len(dated)
        is_habit &= (
            len(days) >= _FEWEST_BARE_DAYS and sum(later < earlier for earlier, later in pairwise(days)) < months
        )
    for line, when in dated:
        is_clear = not when.is_doubtful and (when.month or when.weekday is not None)
        has_day = when.day is not None or (when.weekday is not None and not when.is_doubtful)
        if not (has_day and (is_clear or is_habit or line.level)):
            line.when, line.rest = None, ""


def _find_titles(lines: list[_Line]) -> None:
    """Headings such as "Expenses June 2025", and "Week of 2 June" above a weekday. Unmarked, they stay notes."""
    titles = {}
    for at, (line, below) in enumerate(pairwise(lines)):
        is_week = below.when is not None and below.when.weekday is not None and not below.when.day
        if not line.when and not line.has_bullet and (line.level or (line.follows_gap and (is_week or not at))):
            titles[at] = is_week
    splits = [
        [
            (text[gap.end() :], "" if lines[at].level else text)
            for gap in re.finditer(" ", re.split(r"\d", text[:_LONGEST_HEADING])[0])
        ]
        for at, text in ((at, lines[at].text) for at in titles)
    ]
    _read_whens([lines[at] for at in titles], splits)
    for at, is_week in titles.items():
        when = lines[at].when
        if when and not (when.month and (is_week if when.day else when.year)):
            lines[at].when, lines[at].rest = None, ""


def _starts_with_weekday(text: str) -> bool:
    return any(_split_weekday(start.strip(_DECORATION))[0] for start, _ in _splits(text, is_loose=False))


def _splits(text: str, is_loose: bool) -> Iterator[tuple[str, str]]:
    """The ways in which a line may be a date and then a note, the likeliest first."""
    if mark := _AFTER_DATE.search(text, 1, _LONGEST_HEADING):
        yield text[: mark.start()], text[mark.end() :].lstrip(" \t*:-" if text[0] in "*[" else None)
    gaps = list(re.finditer(r" +", text[:_LONGEST_HEADING]))[:4] if is_loose else []
    for gap in reversed(gaps):
        # In "3 June 25 to Ada" the second number is an amount.
        if len(re.findall(r"(?:^|\s)\d", text[: gap.start()])) == 1:
            yield text[: gap.start()], text[gap.end() :]


def _read_whens(lines: list[_Line], splits: list[list[tuple[str, str]]]) -> None:
    """Give each line the first of its splits that starts with a date."""
    short = [
        (line, start, rest)
        for line, options in zip(lines, splits, strict=True)
        for start, rest in options
        if len(start) <= _LONGEST_HEADING
    ]
    starts = plain(pl.Series([start for _, start, _ in short], dtype=pl.String)).to_list()
    parts = [_split_weekday(_LABEL.sub("", start.strip(_DECORATION)).strip(_DECORATION)) for start in starts]
    month_of = months_for({word_key(word) for start in starts for word in start.split()})
    for (line, _, rest), (weekday, text), (day, other, has_year) in zip(
        short, parts, dates_in([text for _, text in parts]), strict=True
    ):
        if day and (not has_year or 1990 <= day.year < 2050):
            is_name = re.sub(r" \d\d?$", "", word_key(text)) in phrases("dates.months_also_names")
            when: _When | None = _When(
                day.year if has_year else None, day.month, day.day, weekday and weekday[0], bool(other), is_name
            )
        else:
            when = _part_of_date(text, weekday, month_of)
        if when and not line.when:
            line.when, line.rest = when, rest


def _split_weekday(text: str) -> tuple[tuple[int, bool] | None, str]:
    """The weekday before or after a date, with whether it is written in full, and the text without it."""
    words = re.findall(r"[^\s,()]+", text)
    for count in (2, 1):
        for name, rest in ((words[:count], words[count:]), (words[-count:], words[:-count])):
            key = "" if re.search(r"\d", "".join(name)) else phrase_key(" ".join(name))
            # "Mar 5" is in March, but "mar 5 nov" and "mar 5/11" are Tuesdays.
            is_month = key in month_names() and not any(
                phrase_key(word) in month_names() or _FIGURES.fullmatch(word) for word in rest
            )
            if key in _WEEKDAYS and not is_month:
                date_words = " ".join(rest).strip(_DECORATION)
                return _WEEKDAYS[key], re.sub(rf"(?i)^{pattern('relative.before_day')} ", "", date_words)
    return None, text


def _part_of_date(text: str, weekday: tuple[int, bool] | None, month_of: dict[str, int]) -> _When | None:
    """A day without its month, a weekday, a month or a year."""
    number, is_full = weekday or (None, False)
    if not text:
        return _When(weekday=number, is_doubtful=not is_full) if weekday else None
    if (found := _DAY.fullmatch(text)) and 1 <= int(found[1]) <= 31:
        return _When(day=int(found[1]), weekday=number, is_doubtful=not (is_full or found[2]))
    if _FIGURES.fullmatch(text) or (is_full and re.fullmatch(r"\d\d?\.? \w+", text)):
        return _When(is_doubtful=True)
    if weekday:
        return None
    year = _YEAR.search(text)
    rest = _YEAR.sub("", text, 1).strip()
    words = [word for word in phrase_key(rest).split() if word not in phrases("dates.cell_fillers")]
    if counted := _MONTH_IN_FIGURES.fullmatch(rest.lower()):
        month = int(next(filter(None, counted.groups())))
    elif len(words) == 1 and words[0] in month_of:
        month = month_of[words[0]]
    elif words and len(words[0]) <= 2 and words[0].isdecimal() and month_names().get(" ".join(words[1:]), [0, 0])[1]:
        return _When(is_doubtful=True)
    else:
        return _When(int(year[0]), is_doubtful=True) if year and not rest else None
    return _When(int(year[0]) if year else None, month, is_doubtful=not year)


def _drop_doubtful(lines: list[_Line]) -> None:
    """A doubtful heading counts if it stands out as the diary's others do."""

    def stands_out(at: int) -> bool:
        line, above = lines[at], lines[at - 1]
        starts_list = at + 1 < len(lines) and lines[at + 1].has_bullet and not above.has_bullet
        is_under_month = at > 0 and above.when is not None and not above.when.names_day
        return bool(line.follows_gap or line.level or starts_list or is_under_month or line.text[-1:] in ":*=")

    found = {at: line.when for at, line in enumerate(lines) if line.when}
    sure = [at for at, when in found.items() if at and when.names_day and not when.is_doubtful]
    usual = sure or [at for at in found if at]
    are_set_off = 2 * sum(map(stands_out, usual)) > len(usual)
    for at, when in found.items():
        goes_on = at > 0 and lines[at].indent > lines[at - 1].indent and not lines[at - 1].when
        is_number = lines[at].text.isdecimal() or not (when.names_day or when.month)
        has_list = at + 1 < len(lines) and lines[at + 1].has_bullet and not is_number
        if not stands_out(at) and (goes_on or (when.is_doubtful and not has_list and (are_set_off or is_number))):
            lines[at].when = None


def _drop_implausible(lines: list[_Line]) -> None:
    """Where nothing sets a doubtful heading off, it must fit the calendar and the heading before it."""
    if not any(line.when for line in lines):
        return
    last = None
    days = _dates(lines)
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if not (when := line.when):
            continue
        written = days[line.number] or ""
        day = date.fromisoformat(written) if "-" in written else None
        is_off = (
            (day and when.weekday not in (None, day.weekday()))
            or (day and last and abs(day - last) > timedelta(31))
            or (when.month and not when.day and not (following and following.when))
        )
        if is_off and when.is_doubtful and not (line.follows_gap or line.level):
            line.when, line.rest = None, ""
        else:
            last = day


def _is_diary(lines: list[_Line]) -> bool:
    """False for a list of notes that each have their date, or of which one happens to be a date."""
    headings = [(at, line, line.when) for at, line in enumerate(lines) if line.when]
    days = [(at, line, when) for at, line, when in headings if when.day]
    with_month = [(line, when) for _, line, when in headings if when.month]
    if not days or not with_month or all(line.when and not line.rest for line in lines):
        return False
    if all(line.when and line.rest and line.when.month for line in lines):
        return False
    if all(when.is_doubtful and not line.level for _, line, when in headings) and not any(
        line.has_bullet or line.indent or line.follows_gap for line in lines[1:]
    ):
        return False
    first, line, _ = headings[0]
    is_marked = line.follows_gap or line.level or any(each.has_bullet for each in lines[first + 1 : first + 2])
    return first <= max(_LONGEST_PREFACE, len(lines) // 2) and bool(is_marked or len(days) > 1)


def _dates(lines: list[_Line]) -> dict[int, str | None]:
    """By line number, the date that each heading gives the notes under it."""
    found = {line.number: line.when for line in lines if line.when}
    years = (when.year for when in found.values() if when.year)
    title = _YEAR.search(lines[0].text) if not re.search(r"\d", _YEAR.sub("", lines[0].text, 1)) else None
    year = next(years, int(title[0]) if title else None)
    whens = list(found.values())
    turned = [replace(when, month=when.day, day=when.month) if when.may_swap else when for when in whens]
    (days, faults), (other_days, other_faults) = (
        min((_resolved(each, year, step) for step in (1, -1)), key=lambda reading: reading[1])
        for each in (whens, turned)
    )
    # Between dates that can only be read one way, the reading that jumps least is meant.
    is_anchored = any(when.month and not when.may_swap and when.month != when.day for when in whens)
    is_open = faults[0] == other_faults[0] and not is_anchored
    days = other_days if other_faults < faults and not is_open else days
    usual = "%Y-%m-%d" if year else "%d %B"
    # In the order written, which leaves the choice to --date-order and to the matcher.
    swappable = "%d/%m" + "/%Y" * bool(year) if is_open and days != other_days else usual
    return {
        number: day.strftime(swappable if when.may_swap else usual) if day else None
        for (number, when), day in zip(found.items(), days, strict=True)
    }


def _resolved(whens: list[_When], year: int | None, step: int) -> tuple[list[date | None], tuple[int, int]]:
    """Each heading's day, if the diary runs forwards (1) or backwards (-1). And its faults, and the days it travels."""
    days: list[date | None] = []
    last: date | None = None
    section: date | None = None  # the month heading in force
    faults = 0
    stated = next((when for when in whens if when.year), None)
    has_year, year = year is not None, year or NO_YEAR
    for when in whens:
        day = None
        day_before, weekday_before = (days[-1], whens[len(days) - 1].weekday) if days else (None, None)
        if when.month:
            near = last or date(year, (stated and stated.month) or when.month, 15)
            years = [when.year] if when.year else [near.year + ahead for ahead in (0, 1, -1)]
            options = filter(None, (_date(each, when.month, when.day or 15) for each in years))
            # A diary may rest for months, but seldom steps back.
            aim = near + step * _HALF_YEAR * bool(last) // 2
            day = min(options, key=lambda option: abs(option - aim), default=None)
            if not when.day:
                section, last, day = day, day, None
            elif section and day and day.month != section.month:
                faults, section = faults + 1, None
        elif when.day and last:
            day = _day_near(last, when, step, has_year, section)
        elif when.weekday is not None and last and day_before:
            start = last.weekday() if has_year else weekday_before
            day = None if start is None else last + timedelta(step * ((step * (when.weekday - start)) % 7))
        elif when.year:
            year, stated, last, section = when.year, None, None, None
        if day and has_year and when.weekday not in (None, day.weekday()):
            faults += 1
        elif day and day_before and weekday_before is not None and when.weekday is not None:
            # Without a year, the weekdays still say how far apart two days are, unless February ends between them.
            is_sure = not has_year and (day.month > 2) == (day_before.month > 2)
            faults += is_sure and ((day - day_before).days + weekday_before - when.weekday) % 7 != 0
        days.append(day)
        last = day or last
    steps = [(later - earlier).days for earlier, later in pairwise(filter(None, days))]
    against = sum(each * step < 0 for each in steps)
    return days, (faults + against, sum(map(abs, steps)))


def _day_near(last: date, when: _When, step: int, has_year: bool, section: date | None) -> date | None:
    """A day without a month lies in the month of the heading before it, or in the next if the days start again."""
    day = when.day or 0
    following = last.replace(day=15) + timedelta(30 * step)
    same, later = _date(last.year, last.month, day), _date(following.year, following.month, day)
    fitting = [each for each in (same, later) if each and each.weekday() == when.weekday]
    if has_year and len(fitting) == 1 and last is not section:
        return fitting[0]
    starts_again = last is not section and step * (last.day - day) > 15
    return later if starts_again else same


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _notes(lines: list[_Line], dates: dict[int, str | None]) -> list[Note]:
    notes: list[Note] = []
    parts: dict[int, list[str]] = {}
    day, level = None, 0
    start: _Line | None = None  # of the note that may go on
    has_figures = False
    for line in lines:
        text = line.rest if line.when else line.text
        if line.when and line.has_bullet and line.rest:
            notes.append(Note(line.number, text, dates[line.number]))
        elif line.when:
            day, level = dates[line.number], line.level
            notes.append(Note(line.number, text or line.text, day, set_aside=None if text else "a heading"))
            if not text or line.level:
                start = None
                continue
        else:
            is_numeric = re.search(r"\d", text) is not None
            if 0 < line.level <= level:
                day = None
            if start and _goes_on(start, line, has_figures and is_numeric):
                parts[start.number].append(text)
                has_figures |= is_numeric
                continue
            is_title = line.level and not re.search(r"\d", _YEAR.sub("", text, 1))
            is_empty = not _EMPTY_BOX.sub("", text).strip(" -*")
            why = "a heading" if is_title else "an empty item" if is_empty else None
            notes.append(Note(line.number, text, day, set_aside=why))
        start = None if notes[-1].set_aside or line.level else line
        parts[line.number], has_figures = [text], re.search(r"\d", text) is not None
    return [replace(note, text="\n".join(parts.get(note.line, [note.text]))) for note in notes]


def _goes_on(start: _Line, line: _Line, both_have_figures: bool) -> bool:
    """Whether a line belongs to the note that began at `start`."""
    if line.level:
        return False
    if line.indent > start.indent:
        # Under "Mon 3/3: tea 2.50", the day's other notes line up with the first.
        return not (both_have_figures and (line.has_bullet or start.when or line.follows_gap))
    return start.has_bullet and not (line.has_bullet or line.follows_gap or both_have_figures or line.text[-1:] == ":")
