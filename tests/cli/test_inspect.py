import json
import os
import shlex
import subprocess
import sys

import pytest

LOG = """Exported on Monday
User ID,Amount,Item,Order Date
1,2.5,1,13/01/2024
1,1.5,1,14/01/2024
1,1.5,1,14/01/2024
2,1.0,[red]x,14/01/2024
3,1.0,[RED]x,14/01/2024
2,1.0,,15/01/2024
"""
MAPPING = ("--subject", "user id", "--object", "2", "--time", "Order Date")


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "my log.csv").write_text(LOG)
    return path


def test_inspect_says_what_was_read_assumed_and_skipped(cli, log):
    out = cli("inspect", log, *MAPPING).out
    for part in ("5 events", "2024-01-13 to 2024-01-14", "day first", "1: empty object", "1: title line", "[red]x"):
        assert part in out
    facts = json.loads(cli("inspect", log, *MAPPING, "--format", "json").out)
    assert (facts["on_both_sides"], facts["repeat_share"], facts["duplicates"], facts["entities"]) == (1, 0.4, 1, 5)
    assert facts["busiest"][0] == {"role": "subject", "name": "1", "rows": 3}
    assert "'[RED]x' and '[red]x'" in facts["hints"][-1]
    assert json.loads(cli("inspect", log, *MAPPING, "--bipartite", "--format", "json").out)["entities"] == 6


def test_without_a_mapping_it_suggests_a_command_that_works(cli, log):
    result = cli("inspect", log)
    assert result.code == 0
    assert "Amount" in result.out
    command = shlex.split(result.out.splitlines()[-1])
    assert command[3:] == ["--subject", "User ID", "--object", "Item", "--time", "Order Date", "--bipartite"]
    assert "1 → 1 on 2024-01-13" in result.out
    assert "5 events" in cli(*command[1:]).out


def test_a_wrong_column_ends_in_one_message(cli, log):
    result = cli("inspect", log, *MAPPING[:4], "--time", "tiem")
    assert (result.code, result.out) == (1, "")
    assert "no column 'tiem'" in result.err
    assert "'Order Date'" in result.err


def test_flags_reach_the_reader(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("subject,object,time\na,b,01/02/2024\nNA,b,01/02/2024\n")
    assert "--day-first or --month-first" in cli("inspect", path).err
    assert "2024-01-02" in cli("inspect", path, "--month-first").out
    assert json.loads(cli("inspect", path, "--time", "", "--missing", "NA", "-f", "json").out)["facts"] == 1


def suggestion(cli, tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    return json.loads(cli("inspect", path, "--format", "json").out)["suggested"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,event_date,event_type,actor1,actor2,source\n1,14 May 2020,Riots,A,B,Paper\n",
            {"subject": "actor1", "relation": "event_type", "object": "actor2", "time": "event_date"},
        ),
        (
            "event_date,actor1,actor2\n2020-05-14,A,B\n2020-05-14,A,\n2020-05-15,B,\n",
            {"subject": "actor1", "object": False, "time": "event_date"},
        ),
        (
            "Case ID,Resource,Activity,Complete Timestamp\n1,Ann,open,2024-01-05 10:00\n",
            {"subject": "Case ID", "object": "Activity", "time": "Complete Timestamp", "bipartite": True},
        ),
        (
            "Birth Date,Customer City,Customer,Date,Time\n1980-01-02,Oslo,c1,2024-01-05,10:00\n",
            {"subject": "Customer", "object": False, "time": "Date", "time_of_day": "Time"},
        ),
        ("Subject,From,To,Sent\nHello,a,b,2024-01-05\n", {"subject": "From", "object": "To", "time": "Sent"}),
        ("1::101::5::978300760\n1::205::3::978302109\n", {"subject": 0, "object": 1, "time": 3, "unit": "s"}),
        ("LineId,Time,Level,EventId\n1,Sun Dec 04 04:47:44 2005,notice,E2\n", {}),
        ("from,to,date\na,b,2024-01-05\na,,2024-01-05\nb,,2024-01-05\n", {}),
        (
            "side_a,side_b,source_date,date_start,date_end\nA,B,2020-05-20,2020-05-14,2020-05-15\n",
            {"subject": "side_a", "object": "side_b", "time": "date_start"},
        ),
        (
            "Date,From,To,Destination\n2024-01-05,a,b,Visa\n",
            {"subject": "From", "object": "To", "time": "Date"},
        ),
        (
            "Name,Email,Paid at,Created at,Lineitem name\n#1001,a@example.com,2024-01-06,2024-01-05,Tea\n",
            {"subject": "Email", "object": "Lineitem name", "time": "Created at", "bipartite": True},
        ),
        ("user,item,shipped,returned\na,b,2024-01-05,2024-01-09\n", {}),
        ("user,item,year,month,day\na,b,2024,1,5\n", {}),
        ("from,to,time\na,b,2024011509\n", {"subject": "from", "object": "to", "time": "time"}),
        ("source,target\n" + "".join(f"{row},b\n" for row in range(300)), {}),
    ],
    ids=range(15),
)
def test_a_suggestion_is_right_or_there_is_none(cli, tmp_path, text, expected):
    assert suggestion(cli, tmp_path, text) == expected


def test_only_the_suggested_mapping_reports_what_it_skips(cli, tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("date,actor1,actor2\n" + "2020-05-14,A,\n" * 3 + "2020-05-14,A,B\n,B,A\n")
    cli("inspect", path)
    assert caplog.messages == ["Read 4 rows and skipped 1: empty time (1)."]


def test_hints_name_two_spellings_far_times_and_separate_kinds(cli, tmp_path):
    names = [
        "Pabna District",
        "Pabna Disctrict",
        "Pabna Distrcit",
        "São Paulo",
        "Sao-Paulo",
        "Iran",
        "Iraq",
        "A1",
        "A11",
    ]
    lines = [f"{name},tea,2024-01-{day:02}\n" for day, name in enumerate(names * 2, 1)]
    (path := tmp_path / "a.csv").write_text("customer,item,day\n" + "".join(lines) + "Iran,tea,2204-01-01\n", "utf-8")
    out = cli("inspect", path, "--subject", "customer", "--object", "item", "--time", "day", "-f", "json").out
    kinds, far, twins = json.loads(out)["hints"]
    assert "--bipartite" in kinds
    assert "Row 20 has the time 2204-01-01" in far
    assert [name for name in names if repr(name) in twins] == names[:5]


def test_json_is_utf8_whatever_the_terminal_uses(tmp_path):
    (path := tmp_path / "a.csv").write_text("subject,object\nZoë,東京\n", "utf-8")
    command = [sys.executable, "-c", "from foretell.cli import main; main()", "inspect", path, "-f", "json"]
    out = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert json.loads(out.stdout.decode("utf-8"))["examples"] == ["Zoë → 東京"]
