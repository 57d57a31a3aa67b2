"""Small built-in games, written on the public Academy API. Each has a preset of the same name."""

GAMES = {
    "ball": "playsmith.games.ball:BallGame",
    "duel": "playsmith.games.duel:DuelGame",
    "escape": "playsmith.games.escape:EscapeGame",
    "food": "playsmith.games.food:FoodGame",
    "gridworld": "playsmith.games.gridworld:GridworldGame",
    "hallway": "playsmith.games.hallway:HallwayGame",
    "pong": "playsmith.games.pong:PongGame",
    "sorter": "playsmith.games.sorter:SorterGame",
}
