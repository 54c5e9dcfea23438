"""Needs that no server of the benchmarks' catalog.json meets. They are model-written and model-labelled."""

_QUERIES = """
order a pizza for the team
call a taxi to the airport
renew my passport
find a babysitter for Saturday
pay a parking fine
tune my guitar
book a haircut
reserve a tennis court
how many vacation days do I have left
run this month's payroll
file a claim with my car insurer
adopt a rescue dog
learn sign language
print a document on the office printer
register to vote
rent a bicycle nearby
plan the seating for a wedding
fly a drone along a route
find a plumber for a leaking tap
borrow a book from the public library
descale a coffee machine
knitting pattern for a scarf
lottery numbers
tide tables for sea fishing
workday
peoplesoft
xkqz wvpl mrrt
치과 예약
택시 불러줘
연말정산 서류 제출
주차 등록
미용실 예약하기
로또 당첨 번호
급여 명세서 확인
전기 요금 납부
세탁소에 옷 맡기기
구내식당 오늘 메뉴
운전면허 갱신
歯医者を予約する
ピザを注文したい
ゴミの収集日を知りたい
確定申告をする
引っ越し業者の見積もり
预约牙医
点外卖
打车去机场
缴纳水电费
办理签证
"""

UNANSWERABLE = _QUERIES.strip().splitlines()
