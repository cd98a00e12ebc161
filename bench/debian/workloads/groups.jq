[range(100) | {id: ., name: "r\(. * 7919 % 13)", price: (. / 3)}]
| tojson | fromjson
| group_by(.name)
| map({name: .[0].name, total: (map(.price) | add)} | select(.name | test("^r1")))
| sort_by(-.total)
