create table items(id integer primary key, name text, price real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 300)
  insert into items select i, printf('r%d', i * 7919 % 101), i / 3.0 from n;
create index by_name on items(name);
select name, count(*), avg(price) from items group by name order by 2 desc limit 3;
select count(*) from items a join items b on a.name = b.name where a.id < b.id;
select json_group_array(id) from items where name like 'r1%';
update items set price = price * 2 where id % 3 = 0;
delete from items where id > 250;
select sum(price) over (order by id) from items limit 2;
