from playsmith.academy.action import Action as Action
from playsmith.academy.api import Agent as Agent
