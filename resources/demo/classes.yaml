0: Car
1: Bus
2: Truck
3: Motorcycle
