"""The Chinese cases, like the English ones, are model-labelled."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.validation.matching import gives_answer, holds_answer, is_long_reference

QUESTION = "What is the capital? 首都是哪里？"


def scores(answer, expected):
    return gives_answer(answer, expected, QUESTION)


both_matchers = pytest.mark.parametrize("matches", [holds_answer, scores])


@both_matchers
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
        ("U.S.", "the US"),
        ("Świątek", "Iga Swiatek"),
        ("安东尼·阿尔巴内斯", "是安东尼・阿尔巴内斯。"),
        ("SE 3", "iPhone SE3发布"),
        ("∞", "It is ∞."),
        ("Yes", "**Yes** [1], it is open."),
        ("no", "The answer is no"),
        ("是", "是的，已经开放。"),
        ("否", "不是。"),
        ("不可以", "不可以带宠物"),
        ("Canberra", "It is Canberra, not Sydney."),
        ("Canberra", "The capital isn't Sydney, it is Canberra"),
        ("Canberra", "No, Canberra."),
        ("Canberra", "Not only Canberra is inland."),
        ("Canberra", "Canberra is not the largest city, but it is the capital."),
        ("堪培拉", "首都不是悉尼而是堪培拉。"),
        ("US", "The U.S. did."),
        ("May", "It opens in May."),
        ("Theresa May", "Theresa May resigned"),
        ("PARIS", "Paris"),
        ("GONE WITH THE WIND", "Gone with the Wind"),
        ("The Who", "It was the Who."),
        ("THE WHO", "It was The Who."),
        ("Vitamin A", "It is vitamin A."),
        ("solids", "in a solid"),
        ("Mercury (planet)", "Mercury"),
        ("41 km", "全长41公里"),
        ("41 km", "41 kilometres"),
        ("7 million", "7m people"),
        ("20°C", "20 degrees Celsius"),
        ("55千米", "五十五公里"),
        ("100美元", "$100"),
        ("第3", "排名第三"),
        ("臺灣", "台湾"),
        ("诺贝尔文学奖", "諾貝爾文學獎"),
        ("对", "對，已經開放。"),
        ("张三", "是张三。"),
        ("张三", "张三一直在"),
        ("星期五", "星期五下午开放"),
        ("B站", "在B站播出"),
        ("悉尼", "大家都在问会不会在悉尼举行"),
        ("三星", "第一是三星电子"),
        ("https://a.example/x", "See https://a.example/x"),
    ],
)
def test_an_answer_matches_in_any_format(matches, expected, text):
    assert matches(text, expected)


@both_matchers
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
        *(
            ("Sydney", text)
            for text in [
                "The capital isn't Sydney, it is Canberra",
                "The capital isn’t **Sydney**.",
                "It was never Sydney.",
                "It is not located in Sydney.",
                "It is no longer Sydney.",
                "It is neither Perth nor Sydney.",
                "It is Canberra rather than Sydney.",
                "They chose Canberra instead of Sydney.",
            ]
        ),
        *(
            ("悉尼", text)
            for text in ["首都并非悉尼", "首都不在悉尼", "是堪培拉而非悉尼", "並非悉尼"]
        ),
        ("true", "That isn't true."),
        *(("US", text) for text in ["Let us see.", "Us and them"]),
        ("U.S.", "let us see"),
        *(("May", text) for text in ["it may open", "May I ask?", "Only 5 may enter"]),
        ("March", "They march on."),
        ("WHO", "Who knows?"),
        ("IT", "It is not known."),
        ("LED", "She led the team."),
        ("Will", "It will open."),
        ("The Who", "the man who sang"),
        ("Vitamin A", "Vitamin C is a vitamin."),
        ("1", "It first opened then."),
        ("3", "是三星"),
        ("41 km", "41 miles"),
        ("41 km", "41 people"),
        ("41 km", "41 m"),
        ("41 km", "14 km"),
        ("$5 million", "€5 million"),
        ("20°C", "20°F"),
        ("12 people", "12 days"),
        ("55公里", "55米"),
        ("100美元", "100元"),
        ("12人", "12天"),
        ("Apollo 11", "Apollo 13"),
        ("Henry VIII", "Henry VII"),
        ("World War I", "World War II"),
        ("between 1881 and 1885", "between 1881 and 1886"),
        ("北京大学", "南京大学"),
        ("北京大学", "北京师范大学"),
        ("乔·拜登", "亨特·拜登"),
        ("吉林省", "吉林市"),
        ("王小明", "王小红"),
        ("北京和张家口", "北京和上海"),
    ],
)
def test_a_near_miss_does_not_match(matches, expected, text):
    assert not matches(text, expected)


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("Anthony Albanese", "Albanese leads it."),
        ("Cyndi Grecco", "Cindy Grecco"),
        ("Joseph Nye Welch", "Joseph N. Welch"),
        ("Once Upon A Time", "once upon a time"),
        ("Sir Ernest Rutherford", "Ernest Rutherford"),
        ("a royal residence", "It was a residence for kings."),
        ("Red, Green and Blue", "blue, red and green"),
    ],
)
def test_an_answer_may_be_reworded_where_a_source_may_not(expected, answer):
    assert scores(answer, expected)
    assert not holds_answer(answer, expected)


@pytest.mark.parametrize(
    ("expected", "page"),
    [
        ("New York Times", "New rules reach York. Times are hard in New York."),
        ("Peter Andrew Beardsley", "Peter Smith met Andrew Jones and Aubrey Beardsley."),
        ("solar power plant", "Solar wind has no power over this plant."),
        ("Serena Williams", "Venus Williams won."),
        ("Michael Jackson", "Jackson Pollock"),
        ("Bill Gates", "They paid the bill."),
        ("South Korea", "North Korea"),
        ("West Virginia", "Virginia, in the west"),
        ("carbon dioxide", "carbon monoxide"),
        ("red, green and blue", "red, yellow and blue"),
        ("诺贝尔文学奖", "诺贝尔生于瑞典。文学是他的爱好，他得过奖。"),
    ],
)
def test_some_of_its_words_are_not_the_answer_in_a_source(expected, page):
    assert not holds_answer(page, expected)


def test_words_of_the_question_earn_nothing():
    assert not gives_answer("That ocean is large.", "Pacific Ocean", "Which ocean is largest?")


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("Sydney", "Sydney is not the capital; Canberra is."),
        ("Sydney", "Many say Sydney. But it isn't Sydney."),
        ("悉尼", "悉尼不是首都，堪培拉才是。"),
    ],
)
def test_an_answer_that_rules_the_expected_one_out_is_not_right(expected, answer):
    assert not scores(answer, expected)


def test_a_question_may_ask_for_a_denial():
    assert gives_answer("Pluto is not a planet.", "Pluto", "Which of them is not a planet?")


LONG = "The bridge was built to shorten the trip between the two cities, and to ease the ferries."


@pytest.mark.parametrize(
    "expected", [LONG, "修建大桥是为了缩短两座城市之间的通行时间，同时缓解轮渡在节假日的压力。"]
)
def test_a_sentence_or_more_is_a_long_reference(expected):
    assert is_long_reference(expected)


@pytest.mark.parametrize(
    "expected",
    ["", "41 km", "中华人民共和国香港特别行政区", f"{LONG}|speed", "https://a.example" + "/b" * 20],
)
def test_a_short_alternative_is_no_long_reference(expected):
    assert not is_long_reference(expected)


def test_half_of_a_long_reference_confirms_nothing():
    assert not scores("The bridge was built to tax the trip between the two cities.", LONG)


PIECES = ["not ", "the ", "US", "Sir ", "and ", "May", "II", "km", "second", "2019", "百分之"]
TEXT = st.lists(st.sampled_from([*PIECES, *"A15m .,:-·()|$%年三十万的和市不個"]), max_size=8)


@settings(derandomize=True, max_examples=200)
@given(TEXT.map("".join))
def test_any_text_neither_hides_an_answer_nor_stands_for_one(text):
    assert scores(f"Canberra. {text}", f"{text}|Canberra")
    assert not scores(text, "Canberra")
