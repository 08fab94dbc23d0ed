"""Keeps random syllables from spelling something offensive."""

import codecs
import re

# Stems, in ROT13 and backwards, so that nobody has to read them here.
_LATIN = (
    "shpx shx fuvg fung phag xhag gjng qvpx qvx pbpx xbpx cevpx cvff cvf jnax fyhg jube ubbe ovgpu ovpu snt qlxr "
    "avt art pbba puvax tbbx fcvp xvxr jbt cnxv wnc wrj ubzb gneq encr anmv cbea frk gvg qvyq wvm phz xhz nahf nany "
    "nff nefr gheq penc cbb crqb cnrqb sneg chor cravf intva tnl yrfo qnza uryy svpx sbgm uhe zreq chg xhej xvyy "
    "qvr qrnq zbeba obbo abo jbc qntb tlc chf fhpx ohz gena "
)
_CYRILLIC = "йух еух яух рех дзип ялб абе убе лбе кус кчус дум пож карс нарс нвог ьред дип деп диж чах круч днам пулаз хюлш чорд лхох рген"  # noqa: E501, RUF001
_STEMS = re.compile("|".join([*codecs.decode(_LATIN, "rot13").split(), *_CYRILLIC[::-1].split()]))


def is_offensive(word: str) -> bool:
    return bool(_STEMS.search(word.lower()))
