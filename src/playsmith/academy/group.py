from playsmith.academy.api import Group as Group
