import pytest

from kg.linking.abbreviations import defined_abbreviations


@pytest.mark.parametrize(
    ("text", "defined"),
    [
        ("Patients with Wilson disease (WD) were seen.", {"WD": "Wilson disease"}),
        ("The gene for ataxia-telangiectasia (A-T).", {"A-T": "ataxia-telangiectasia"}),
        ("It causes myotonic dystrophy (DM).", {"DM": "myotonic dystrophy"}),
        ("In adrenoleukodystrophy (ALD; MIM 300100) it fails.", {"ALD": "adrenoleukodystrophy"}),
        ("He had an acute attack of asthma (AAA).", {"AAA": "acute attack of asthma"}),
        ("We saw adverse drug reactions (ADRs).", {"ADRs": "adverse drug reactions"}),
        ("Both had Parkinson's disease [PD].", {"PD": "Parkinson's disease"}),
        ("The WHO (World Health Organization) met.", {"WHO": "World Health Organization"}),
        ("A heart rate (HR) and a hazard ratio (HR).", {"HR": "heart rate"}),
        ("他有慢性阻塞性肺疾病（COPD）。", {"COPD": "慢性阻塞性肺疾病"}),
        ("常见的川崎病（Kawasaki disease，KD）", {"KD": "川崎病"}),
        ("他考入北京大学（以下简称“北大”）。", {"北大": "北京大学"}),
        ("Harrison Ford (USA) won (p < 0.05) in May (1999).", {}),
        ("It was dry. Wet (DW) days (see below).", {}),
        ("哈尔滨（黑龙江），(AB)", {}),
        ("(WD) and ()", {}),
    ],
)
def test_definitions(text, defined):
    assert defined_abbreviations(text) == defined
