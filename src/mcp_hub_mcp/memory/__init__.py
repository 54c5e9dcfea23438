"""What an assistant keeps across conversations.

`service` is the way in. `schema` defines the tables, `reads` and `writes` hold the SQL, and `transfer` exports and
imports. `owner_index` is one owner's search index, which follows the store and can always be built again from it.
"""
