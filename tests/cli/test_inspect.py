def test_each_column_has_its_type_gaps_and_role(run, shop, write):
    file = write(shop.write_csv() + "200,?,Oslo,,Yes\n")
    report = run("inspect", file, "-t", "price", "--role", "id=number", "--json").json
    assert (report["rows"], report["columns"], report["task"]) == (201, 5, "regression")
    assert [(x["name"], x["type"], x["gaps"], x["role"]) for x in report["schema"]] == [
        ("id", "number", 0, "number"),
        ("size", "number", 1, "number"),
        ("city", "text", 0, "category"),
        ("price", "number", 1, "target"),
        ("big", "text", 0, "category"),
    ]


def test_a_sheet_is_chosen_by_name_or_position(run, shop):
    import xlsxwriter

    with xlsxwriter.Workbook("book.xlsx") as book:
        shop.write_excel(book, "All")
        shop.head(50).write_excel(book, "Some")
    assert "--sheet" in run("inspect", "book.xlsx").error
    assert [run("inspect", "book.xlsx", "--sheet", x, "--json").json["rows"] for x in ("Some", 1)] == [
        50,
        200,
    ]


def test_markup_and_escapes_stay_text(run, write):
    file = write("[/bold]:smile:,b\x1b[2J\n" + "[red]x,1\n" * 30)
    out = run("inspect", file).out
    assert "[/bold]:smile:" in out and "[red]x" in out and r"b\x1b[2J" in out and "\x1b" not in out
    assert r"[/x]\x1b.csv" in run("inspect", "[/x]\x1b.csv").error
