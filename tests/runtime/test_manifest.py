import pytest

from mailprint.runtime.errors import UserError
from mailprint.runtime.manifest import read_manifest


def read(tmp_path, content):
    path = tmp_path / "letters.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(path, ["file"], ["piece_id", "dpi"])


@pytest.mark.parametrize(
    "content",
    [
        'file,piece_id,town\na.jpg,007,"Köln, Süd"\n',
        "\ufeffFile;Piece ID;town\r\na.jpg;007;Köln, Süd\r\n;;\r\n",
        "Monday's letters\n\nfile\tpiece_id\ttown\t\n\n a.jpg \t007\tKöln, Süd\t\n",
        'sep=;\nfile;piece_id;town;dpi\n"a.jpg";"007";"Köln, Süd";\n',
        '{"file": "a.jpg", "piece_id": "007", "town": "Köln, Süd", "dpi": null}\n\n',
    ],
)
def test_every_way_to_save_a_table_reads_the_same(tmp_path, content):
    assert [row.fields for row in read(tmp_path, content)] == [
        {"file": "a.jpg", "piece_id": "007", "town": "Köln, Süd"}
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("name,dpi\na.jpg,200\n", "heading row that names file"),
        ("file,dpi\n", "no rows"),
        ("file,dpi\n,200\n", "line 2: no value for file"),
        ("file,town\na.jpg,Köln, Süd\n", "line 2: 'Süd' is in a column with no heading"),
        ("file,dpi,DPI\na.jpg,200,300\n", "two columns are named 'dpi'"),
        ('file,town\na.jpg,"Köln\nb.jpg,Bonn\n', "quotation marks"),
        ('{"file": "a.jpg"}\n[1]\n', "line 2: expected one JSON object"),
        ("file\nKöln.jpg\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_refused_with_the_cause(tmp_path, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(tmp_path, content)


def test_numbers_take_a_decimal_comma_unless_it_may_mark_thousands(tmp_path):
    *clear, unclear = read(tmp_path, "file;dpi\na;240,5\nb;2.00E+02\nc;\nd;1,200\n")
    assert [row.number("dpi") for row in clear] == [240.5, 200, None]
    with pytest.raises(UserError, match="line 5: dpi is '1,200'"):
        unclear.number("dpi")


def test_files_are_found_from_the_manifests_folder(tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a.jpg").touch()
    found, total = read(tmp_path, "file\nscans\\a.jpg\nTotal\n")
    assert found.path("file") == tmp_path / "scans/a.jpg"
    with pytest.raises(UserError, match="line 3: there is no file"):
        total.path("file")
