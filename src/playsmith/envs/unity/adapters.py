from playsmith.envs.unity_adapters import unity_gymnasium as unity_gymnasium
from playsmith.envs.unity_adapters import unity_pettingzoo as unity_pettingzoo
