from absa_ray.io import latex
from absa_ray.io.tables import Table


def test_a_table_for_a_paper_has_a_caption_real_signs_and_figures_set_right():
    table = Table("50% of a_b", ["arm", "Δ F1"], [["[x] Zoë 好", "-1.50 ± 0.20"]], "Seeds & data.")
    lines = latex.for_a_paper(table, "a}b").splitlines()
    assert r"% Seeds \& data." in lines
    assert {r"\caption{50\% of a\_b.}", r"\label{tab:ab}", r"\begin{tabular}{lr}", r"\toprule"} < {*lines}
    assert r"{[}x] Zoë U+597D & $-$1.50 $\pm$ 0.20 \\" in lines and r"arm & $\Delta$ F1 \\" in lines


def test_a_table_without_rows_still_has_a_column():
    assert latex.tabular(Table.of("None", [])).startswith(r"\begin{tabular}{l}")
