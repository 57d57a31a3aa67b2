"""Small built-in games, written on the public Academy API. Each has a preset of the same name."""

GAMES = {
    "ball": "playsmith.games.ball:BallGame",
    "food": "playsmith.games.food:FoodGame",
    "hallway": "playsmith.games.hallway:HallwayGame",
}
