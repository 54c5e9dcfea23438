"""Telling the operator what needs them. usecases/watch.py finds that out.

model.py       what an alert is, which are news, and their words
announcer.py   has one replica deliver each piece of news, once
webhook.py     the request
"""
