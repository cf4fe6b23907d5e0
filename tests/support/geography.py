"""A made-up country, as facts in the layout of GeoQuery's."""

FACTS = """
state(name, abbreviation, capital, population, area, state_number, city1, city2, city3, city4)

state('north moor','nm','kettle',9.0e+5,300,1,'kettle','a','b','c').
state('tarn','ta','ferry',4.0e+5,100,2,'ferry','a','b','c').
state('wold','wo','sleet',4.0e+5,800,3,'sleet','a','b','c').
city('north moor','nm','kettle',200000).
city('north moor','nm','ferry',1000).
city('tarn','ta','ferry',160000).
city('tarn','ta','st. anne',5000).
river('tarn',900,['north moor','wold','wold']).
river('beck',40,['tarn']).
border('north moor','nm',['tarn','wold']).
border('tarn','ta',['north moor']).
border('wold','wo',['north moor']).
highlow('north moor','nm','mount crag',700,'sea',0).
highlow('tarn','ta','knoll',90,'sea',-3).
mountain('north moor','nm','crag',700).
lake('mere',12,['tarn']).
country('usa',1700000,1200).
"""
