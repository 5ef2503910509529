import pytest

from services.validation.matching import holds_answer


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        ("7", "There are **7** [1]."),
        ("7", "It has seven lanes."),
        ("7", "共有７个。"),
        ("7", "It takes 5-7 days."),
        ("21", "twenty-one"),
        ("1200", "1,200 people"),
        ("1,200", "1.2k people"),
        ("1200万", "12 million"),
        ("1.2亿", "1亿2000万"),
        ("12人", "共十二人"),
        ("105", "一百零五"),
        ("5", "全长5千米"),
        ("£7m", "£7 million"),
        ("$8.50", "8.5 dollars"),
        ("79%", "79 per cent"),
        ("50%", "百分之五十"),
        ("-5", "零下5度"),
        ("2024-10-07", "on Oct. 7th, 2024"),
        ("2024/10/7", "2024年10月7日"),
        ("6月3日", "3 June 2022"),
        ("September", "on Sept 5"),
        ("1994", "on 15 November 1994"),
        ("2022年", "2022年6月"),
        ("Paris|PSG", "psg won"),
        ("The Tony Awards", "two Tony awards"),
        ("Bed Bath & Beyond", "Bed, Bath and Beyond's shares"),
        ("WiFi", "Wi-Fi"),
        ("U.S.", "the US"),
        ("Świątek", "Iga Swiatek"),
        ("安东尼·阿尔巴内斯", "是安东尼・阿尔巴内斯。"),
        ("张三", "张三一直在"),
        ("SE 3", "iPhone SE3发布"),
        ("∞", "It is ∞."),
        ("Yes", "**Yes** [1], it is open."),
        ("no", "The answer is no"),
        ("是", "是的，已经开放。"),
        ("否", "不是。"),
        ("不可以", "不可以带宠物"),
        ("Canberra", "It is Canberra, not Sydney."),
    ],
)
def test_an_answer_matches_in_any_format(expected, text):
    assert holds_answer(text, expected)


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        *(("7", text) for text in ["17", "70", "7.5", "0.7", "7,000", "7 million", "-7", "十七"]),
        *(
            ("7", text)
            for text in ["Many [7].", "Many [1, 7]", "很多【7】", "On June 7", "At 7:30"]
        ),
        ("7", "See https://a.example/7"),
        ("2", "1. Oslo\n2. Rome"),
        ("1", "One of them"),
        ("79%", "79 people"),
        ("3.13", "3.13.2"),
        ("2024-10-07", "October 17, 2024"),
        ("1月3日", "11月3日"),
        ("Mali", "Somalia"),
        ("C++", "C#"),
        ("Oslo|", "Rome"),
        *(("No", text) for text in ["Yes, and there is no fee.", "No source says."]),
        *(("是", text) for text in ["不是。", "但是，资料不足。"]),
        ("否", "无法确定是否开放"),
        ("true", "That is not true."),
        ("可以", "不可以带宠物"),
        ("有", "没有"),
        ("Sydney", "It is Canberra, not Sydney."),
        ("悉尼", "是堪培拉，不是悉尼。"),
    ],
)
def test_a_near_miss_does_not_match(expected, text):
    assert not holds_answer(text, expected)
