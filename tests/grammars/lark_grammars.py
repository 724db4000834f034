"""Grammars like those that clients send, each with a text that fits it and one that does not."""

PATCH = r"""
start: "*** Begin Patch" LF change+ "*** End Patch" LF?
change: added | deleted | updated
added: "*** Add File: " path LF ("+" /(.*)/ LF)+
deleted: "*** Delete File: " path LF
updated: "*** Update File: " path LF ("*** Move to: " path LF)? (heading | line)+
heading: ("@@" | "@@ " /(.+)/) LF
line: ("+" | "-" | " ") /(.*)/ LF
path: /(.+)/
%import common.LF
"""
A_PATCH = """*** Begin Patch
*** Update File: src/app.py
@@ def greet(name):
-    return "Hello " + name
+    if len(name) < 3:
+        return f"<b>Hello {name}</b>, and welcome to the harbour"
*** End Patch
"""

SQL = r"""
start: query ";"?
query: "SELECT"i "DISTINCT"i? columns "FROM"i source join* where? group? order? limit?
columns: "*" | column ("," column)*
column: expression ("AS"i NAME)?
source: NAME NAME? | "(" query ")" NAME
join: ("LEFT"i | "INNER"i)? "JOIN"i source "ON"i expression
where: "WHERE"i expression
group: "GROUP"i "BY"i expression ("," expression)*
order: "ORDER"i "BY"i expression ("ASC"i | "DESC"i)?
limit: "LIMIT"i INT
expression: comparison (("AND"i | "OR"i) comparison)*
comparison: sum (("=" | "<" | ">" | "<>" | "LIKE"i) sum)? | sum "IN"i "(" query ")"
sum: term (("+" | "-" | "*" | "/") term)*
term: NAME ("." NAME)? | NAME "(" ("*" | expression) ")" | INT | TEXT | "(" expression ")"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
TEXT: /'[^']*'/
%import common.INT
%import common.WS
%ignore WS
"""
A_QUERY = (
    "SELECT c.name, SUM(o.total) AS spent FROM customers c JOIN orders o ON o.customer = c.id "
    "WHERE c.city = 'Oslo and around' AND (o.total > 100 OR o.id IN (SELECT id FROM gifts)) "
    "GROUP BY c.name ORDER BY spent DESC LIMIT 10;"
)

PLAIN_SQL = r"""
start: "SELECT" SP names SP "FROM" SP NAME (SP "WHERE" SP test (SP "AND" SP test)*)? ";"
names: NAME ("," SP NAME)*
test: NAME SP ("=" | ">") SP (/[0-9]+/ | /'[^']*'/)
SP: " "
NAME: /[A-Za-z_][A-Za-z0-9_]*/
"""

ARITHMETIC = r"""
start: sum
sum: product | sum ("+" | "-") product
product: atom | product ("*" | "/") atom
atom: NUMBER | "-" atom | "(" sum ")"
%import common.NUMBER
%ignore " "
"""

WORDS = 'start: item+\nitem: WORD | " "\nWORD: /[a-zA-Z]+/'

REALISTIC = {
    "patch": (PATCH, A_PATCH, A_PATCH.replace("@@ def", "def")),
    "sql": (SQL, A_QUERY, "SELECT (a FROM t"),
    "plain sql": (PLAIN_SQL, "SELECT a, b FROM t WHERE a = 'x y' AND b > 2;", "SELECT FROM t;"),
    "arithmetic": (ARITHMETIC, "(1.5 + 2) * -3 / (4 - (5))", "(1 + 2"),
    "words": (WORDS, "the quick brown fox jumps over the lazy dog " * 5, "42"),
}
